//! Taking one column out of the `shared` object that `match` gives.

use std::collections::HashMap;

use serde_json::value::RawValue;

/// A string's text, or any other value's JSON with every digit. `None` for null, and if `name` is not there.
pub fn value(object: &[u8], name: &str) -> Option<String> {
    let fields: HashMap<String, &RawValue> = serde_json::from_slice(object).ok()?;
    let json = fields.get(name)?.get();
    serde_json::from_str::<Option<String>>(json).unwrap_or_else(|_| Some(json.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_digits() {
        let object = br#"{"a":1.50,"b \"":"x\ny","c":null,"d":[12345678901234567890.1]}"#;
        assert_eq!(value(object, "a").as_deref(), Some("1.50"));
        assert_eq!(value(object, "b \"").as_deref(), Some("x\ny"));
        assert_eq!(value(object, "c"), None);
        assert_eq!(value(object, "d").as_deref(), Some("[12345678901234567890.1]"));
        assert_eq!(value(object, "e"), None);
    }
}
