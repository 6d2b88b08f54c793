//! One JSON value a line, over the socket or a pipe.

use std::io;

use interprocess::local_socket::tokio::Stream;
use maalem_protocol::{FailureKind, MAX_MESSAGE, Reply};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::{Error, Result};

pub struct Reader {
    source: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
}

pub struct Writer(Box<dyn AsyncWrite + Send + Unpin>);

pub struct Link {
    pub reader: Reader,
    pub writer: Writer,
}

fn broken(error: impl std::fmt::Display) -> Error {
    Error::of(FailureKind::Disconnected, format!("lost the connection to the sidecar: {error}"))
}

impl From<Stream> for Link {
    fn from(stream: Stream) -> Self {
        let Stream::UdSocket(stream) = stream;
        let (reader, writer) = tokio::net::UnixStream::from(stream).into_split();
        Self { reader: Reader::new(reader), writer: Writer::new(writer) }
    }
}

impl Reader {
    pub fn new(source: impl AsyncRead + Send + Unpin + 'static) -> Self {
        Self { source: BufReader::new(Box::new(source)), line: Vec::new() }
    }

    /// The next value. Cancelling this loses nothing.
    pub async fn recv<T: DeserializeOwned>(&mut self) -> Result<T> {
        let room = (MAX_MESSAGE + 1 - self.line.len()) as u64;
        (&mut self.source).take(room).read_until(b'\n', &mut self.line).await.map_err(broken)?;
        let line = std::mem::take(&mut self.line);
        if line.len() > MAX_MESSAGE {
            return Err(Error::new(format!("a message is over the limit of {} MiB", MAX_MESSAGE >> 20)));
        } else if line.last() != Some(&b'\n') {
            return Err(broken(io::Error::from(io::ErrorKind::UnexpectedEof)));
        }
        serde_json::from_slice(&line)
            .map_err(|error| Error::new(format!("a message is not understood: {error}")))
    }

    pub async fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.recv().await? {
            Reply::Ok(value) => Ok(value),
            Reply::Error(failure) => Err(failure),
        }
    }

    /// Waits for the peer to hang up.
    pub async fn closed(&mut self) {
        let _ = tokio::io::copy(&mut self.source, &mut tokio::io::sink()).await;
    }
}

impl Writer {
    pub fn new(sink: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self(Box::new(sink))
    }

    pub async fn send(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value).map_err(Error::new)?;
        if line.len() >= MAX_MESSAGE {
            return Err(Error::new(format!("a message is over the limit of {} MiB", MAX_MESSAGE >> 20)));
        }
        line.push(b'\n');
        self.0.write_all(&line).await.map_err(broken)
    }

    pub async fn ok(&mut self, value: impl Serialize) -> Result<()> {
        self.send(&Reply::Ok(value)).await
    }
}

/// The name that a value of a plain enum has in JSON.
pub fn name_of(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(Into::into)).unwrap_or_default()
}
