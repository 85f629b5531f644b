//! A streaming JSON writer, for replies that are too large or too frequent to build as a
//! `serde_json::Value`.

use serde::Serialize;

/// Places the commas; the caller balances the brackets.
///
/// ```text
/// out.begin_object().field("took", &3).key("hits").begin_array();
/// out.raw(source).end_array().end_object();
/// ```
#[derive(Default)]
pub struct JsonWriter {
    bytes: Vec<u8>,
    needs_comma: bool,
}

impl JsonWriter {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), needs_comma: false }
    }

    pub fn begin_object(&mut self) -> &mut Self {
        self.open(b'{')
    }

    pub fn end_object(&mut self) -> &mut Self {
        self.close(b'}')
    }

    pub fn begin_array(&mut self) -> &mut Self {
        self.open(b'[')
    }

    pub fn end_array(&mut self) -> &mut Self {
        self.close(b']')
    }

    /// A key from the source code, which needs no escaping.
    pub fn key(&mut self, key: &'static str) -> &mut Self {
        self.open(b'"');
        self.bytes.extend_from_slice(key.as_bytes());
        self.bytes.extend_from_slice(b"\":");
        self
    }

    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> &mut Self {
        let bytes = self.slot();
        let start = bytes.len();
        // Only a map whose keys are not text can fail, and the reply must stay well formed.
        if serde_json::to_writer(&mut *bytes, value).is_err() {
            bytes.truncate(start);
            bytes.extend_from_slice(b"null");
        }
        self
    }

    pub fn field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> &mut Self {
        self.key(key).value(value)
    }

    /// A value that is JSON already.
    pub fn raw(&mut self, json: &[u8]) -> &mut Self {
        self.slot().extend_from_slice(json);
        self
    }

    /// The buffer, ready for the caller to append exactly one value.
    pub fn slot(&mut self) -> &mut Vec<u8> {
        if std::mem::replace(&mut self.needs_comma, true) {
            self.bytes.push(b',');
        }
        &mut self.bytes
    }

    /// The buffer's capacity after `more` bytes are written. It doubles when it is full.
    pub fn capacity_with(&self, more: usize) -> usize {
        let (needed, capacity) = (self.bytes.len() + more, self.bytes.capacity());
        if needed > capacity { needed.max(2 * capacity) } else { capacity }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn open(&mut self, bracket: u8) -> &mut Self {
        self.slot().push(bracket);
        self.needs_comma = false;
        self
    }

    fn close(&mut self, bracket: u8) -> &mut Self {
        self.bytes.push(bracket);
        self.needs_comma = true;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_fall_between_values_only() {
        let mut out = JsonWriter::with_capacity(0);
        out.begin_object().field("a", "\"").key("b").begin_array();
        out.begin_object().end_object().raw(b"1.50").value(&2).end_array();
        out.field("c", &()).end_object();
        assert_eq!(out.into_bytes(), br#"{"a":"\"","b":[{},1.50,2],"c":null}"#);
    }
}
