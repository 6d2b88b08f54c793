//! The crate through its public functions, on a small real project in a temporary folder.

mod cases;
mod claude;
mod config;
mod files;
mod grants;
mod limits;
mod patterns;
mod world;
