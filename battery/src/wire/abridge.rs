//! Knows a tool list again by its text. Each check's server gives the list once more, and reading
//! them all would take time in the square of the number of tools.

use serde_json::Value;

/// The text of a whole tool list, in which no check saw anything.
#[derive(Clone, Debug)]
pub struct KnownList(std::sync::Arc<str>);

/// The text from the first `[` to the last `]`, and the line without what they enclose, if they are
/// those of the tools on a last page.
fn split(line: &str) -> Option<(&str, String)> {
    let (start, end) = (line.find('[')?, line.rfind(']')?);
    let short = format!("{}{}", line.get(..=start)?, line.get(end.max(start)..)?);
    let message: Value = short.parse().ok()?;
    let result = message.get("result").filter(|result| result.get("nextCursor").is_none())?;
    result.get("tools")?.as_array()?;
    Some((line.get(start..=end)?, short))
}

impl KnownList {
    /// `line` is an answer that was read as `result`.
    pub fn of(line: &str, result: &Value) -> Option<Self> {
        let (text, _) = split(line)?;
        (text.parse::<Value>().ok().as_ref() == result.get("tools")).then(|| Self(text.into()))
    }

    /// `line` with no tools, if it has just these.
    pub fn abridged(&self, line: &str) -> Option<String> {
        split(line).filter(|(text, _)| **text == *self.0).map(|(_, short)| short)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::sample::select;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_known_list_in_its_own_place_is_left_out() {
        let members = [
            r#""tools":[{"name":"a"}]"#,
            r#""tools":[{"name":"b"}]"#,
            r#""tools":[]"#,
            r#""tools":null"#,
            r#""_meta":{"tools":[{"name":"a"}]}"#,
            r#""other":[{"name":"a"}]"#,
            r#""note":"]""#,
            r#""nextCursor":"2""#,
            r#""ttlMs":5"#,
        ];
        let lines = vec(select(members.to_vec()), 1..4);
        let line = |members: Vec<&str>| format!(r#"{{"id":1,"result":{{{}}}}}"#, members.join(","));
        let abridged = std::cell::Cell::new(0);
        let agrees = |(first, later): (Vec<&str>, Vec<Vec<&str>>)| {
            let first = line(first);
            let result = first.parse::<Value>().unwrap()["result"].take();
            let Some(known) = KnownList::of(&first, &result) else { return Ok(()) };
            for later in later.into_iter().map(line) {
                let Some(short) = known.abridged(&later) else { continue };
                let mut whole: Value = later.parse().unwrap();
                assert_eq!(whole["result"]["tools"], result["tools"], "{first} {later}");
                assert_eq!(whole["result"].get("nextCursor"), None);
                whole["result"]["tools"] = json!([]);
                assert_eq!(short.parse::<Value>().unwrap(), whole);
                abridged.set(abridged.get() + 1);
            }
            Ok(())
        };
        crate::generate::runner(1).run(&(lines.clone(), vec(lines, 40)), agrees).unwrap();
        assert!(abridged.get() > 0);
    }
}
