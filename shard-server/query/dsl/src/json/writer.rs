//! Appends JSON to a byte buffer piece by piece, for responses that are not built as a tree.

use serde::Serialize;

use crate::Result;

pub fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // Writing strings, numbers and JSON values to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

pub fn write_key(out: &mut Vec<u8>, key: &str) {
    write(out, key);
    out.push(b':');
}

/// Writes a member that follows another. `key` needs no escaping.
pub fn write_member(out: &mut Vec<u8>, key: &str, value: &(impl Serialize + ?Sized)) {
    start_member(out, key);
    write(out, value);
}

pub fn start_member(out: &mut Vec<u8>, key: &str) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}

/// Writes a filtered copy of some JSON, leaving out the objects and arrays that end up empty.
pub trait FilterWriter: Sized {
    fn out(&mut self) -> &mut Vec<u8>;

    /// Writes a comma and then calls `write`. If that returns false, both are undone.
    fn item(&mut self, write: impl FnOnce(&mut Self) -> Result<bool>) -> Result<()> {
        let start = self.out().len();
        self.out().push(b',');
        if !write(self)? {
            self.out().truncate(start);
        }
        Ok(())
    }

    /// Puts brackets around the items written since `start`, and returns whether there are any.
    /// The first item's comma becomes the opening bracket.
    fn enclose(&mut self, start: usize, &[open, close]: &[u8; 2]) -> bool {
        let out = self.out();
        let Some(first) = out.get_mut(start) else { return false };
        *first = open;
        out.push(close);
        true
    }
}
