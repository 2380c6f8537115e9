//! Bytes with no format.

use crate::{Architecture, FileBytes, FormatError, Image, Permissions, Platform, Segment};

impl Image {
    /// Bytes as they are, at `base`, where they may be run and written.
    pub fn raw(
        bytes: FileBytes,
        base: u64,
        architecture: Architecture,
        platform: Platform,
    ) -> Result<Image, FormatError> {
        let length = (*bytes).as_ref().len();
        let last = u64::MAX >> (64 - (8 * architecture.pointer_size()).min(47));
        if length == 0 || length >> 31 != 0 || base.saturating_add(length as u64) > last {
            return Err(FormatError::Raw { base, length });
        }
        let permissions = Permissions { read: true, write: true, execute: true };
        let segment = Segment { address: base, size: length as u64, permissions, file_range: 0..length };
        Ok(Image::bare(&bytes, platform, architecture, vec![segment]))
    }
}
