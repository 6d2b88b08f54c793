//! The version of maalem or of a program that it works with.

#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
pub struct Version(pub String);

impl Version {
    pub fn numbers(&self) -> Vec<u32> {
        self.0.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
    }

    pub fn is_at_least(&self, oldest: [u32; 3]) -> bool {
        self.numbers()[..] >= oldest[..]
    }
}
