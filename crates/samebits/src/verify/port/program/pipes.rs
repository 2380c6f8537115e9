//! A running program. Each of its pipes has a thread, so that no full pipe can stop either side.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::process::Command;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::thread::Builder;
use std::time::{Duration, Instant};

use crate::verify::Mishap;
use crate::verify::port::child::{Child, LAST_WORDS};

/// The bytes that are kept of its standard error, where a stack trace may follow the message.
const TAIL: usize = 1500;
/// The bytes in one read, and the reads that may wait.
const CHUNKS: (usize, usize) = (1 << 16, 16);

/// Why there is no line.
pub(super) enum Silence {
    Ended,
    Late,
    /// It is longer than any answer.
    Endless,
}

pub(super) struct Pipes {
    /// The lines that have been taken.
    pub lines: u64,
    requests: Option<Sender<Vec<u8>>>,
    chunks: Receiver<Vec<u8>>,
    buffer: Vec<u8>,
    /// Where the next line starts in it.
    start: usize,
    child: Child,
}

impl Pipes {
    pub fn start(command: &mut Command) -> io::Result<Pipes> {
        let (child, mut input, mut output) = Child::start(command, TAIL)?;
        let ((requests, queue), (arrived, chunks)) = (channel::<Vec<u8>>(), sync_channel(CHUNKS.1));
        Builder::new().spawn(move || queue.iter().try_for_each(|bytes| input.write_all(&bytes)))?;
        Builder::new().spawn(move || {
            let mut chunk = vec![0; CHUNKS.0];
            while let Ok(length @ 1..) = output.read(&mut chunk)
                && arrived.send(chunk[..length].to_vec()).is_ok()
            {}
        })?;
        Ok(Pipes { lines: 0, requests: Some(requests), chunks, buffer: Vec::new(), start: 0, child })
    }

    /// A program that no longer reads shows by its answers.
    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(requests) = &self.requests {
            _ = requests.send(bytes);
        }
    }

    /// A line that has just been taken, without the mark that some runtimes put before UTF-8.
    pub fn text(&self, line: Range<usize>) -> &[u8] {
        let line = &self.buffer[line];
        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
    }

    /// Takes the next line.
    pub fn line(&mut self, patience: Duration, longest: usize) -> Result<Range<usize>, Silence> {
        let (mut searched, mut since) = (0, None);
        loop {
            if let Some(found) = self.unread()[searched..].iter().position(|&byte| byte == b'\n') {
                let line = self.start..self.start + searched + found;
                (self.start, self.lines) = (line.end + 1, self.lines + 1);
                return Ok(line);
            }
            self.buffer.drain(..std::mem::take(&mut self.start));
            searched = self.buffer.len();
            if searched > longest {
                return Err(Silence::Endless);
            }
            let left = patience.saturating_sub(since.get_or_insert_with(Instant::now).elapsed());
            match self.chunks.recv_timeout(left) {
                Ok(chunk) => self.buffer.extend(chunk),
                Err(RecvTimeoutError::Timeout) => return Err(Silence::Late),
                Err(RecvTimeoutError::Disconnected) => return Err(Silence::Ended),
            }
        }
    }

    /// What has been read after the last line.
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Ends its input, and tells whether it then has written anything.
    pub fn answers_once_closed(&mut self) -> bool {
        self.requests = None;
        !self.unread().is_empty() || self.chunks.recv_timeout(2 * LAST_WORDS).is_ok()
    }

    /// Ends its input, and tells whether it then ends with an error.
    pub fn fails_unasked(mut self, patience: Duration) -> bool {
        self.requests = None;
        self.child.wait(patience).is_some_and(|status| !status.success())
    }

    /// How a program that has closed its output has ended.
    pub fn end(self) -> Mishap {
        self.child.end()
    }
}
