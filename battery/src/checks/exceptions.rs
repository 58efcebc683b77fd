//! Exceptions that an SDK catches for its author. It logs the traceback, and the client sees an
//! ordinary error.

use hallmark_core::regex;

use super::prelude::*;

pub const UNCAUGHT_EXCEPTION: Rule = Rule {
    name: "uncaught-exception",
    clause: "server/tools, Error Handling",
    what: "A valid call fails, and the server's log or its answer shows a bug in its code, such as a `KeyError`, a panic, or \"Cannot read properties of undefined\". The SDK passes it off as an ordinary error.",
    fix: "Fix the line that fails on the request shown. If such input is not meant to be valid, forbid it in the schema, or check for it and answer with a message that says so.",
    ..Rule::ERROR
};
pub const LOGGED_EXCEPTION: Rule = Rule {
    name: "logged-exception",
    clause: "server/tools, Error Handling",
    what: "A valid call fails, and the server's log or its answer shows an exception that its author may have raised on purpose.",
    fix: "If the failure is foreseen, catch it and answer with a message that a model can act on.",
    ..Rule::WARNING
};

/// Nobody raises these to refuse an input.
const MISTAKES: &str = "KeyError IndexError AttributeError TypeError NameError UnboundLocalError \
    ZeroDivisionError RecursionError AssertionError StopIteration ReferenceError NullPointerException \
    ClassCastException ArithmeticException ArrayIndexOutOfBoundsException IndexOutOfBoundsException \
    StringIndexOutOfBoundsException NullReferenceException IndexOutOfRangeException \
    KeyNotFoundException InvalidCastException DivideByZeroException NoMethodError panic";

/// In JavaScript, libraries refuse an argument with a `TypeError` too. These are the engine's own.
const JAVASCRIPT_MISTAKES: [&str; 6] = [
    "Cannot read propert",
    "Cannot set propert",
    "Cannot destructure",
    "is not a function",
    "is not iterable",
    "is not defined",
];

/// How SDKs begin the exception that they wrap around an author's.
const WRAPPERS: [&str; 2] = ["Error executing tool", "Error calling tool"];

/// Whether the text of an error is a language's own, about a mistake in the code.
pub fn reads_like_a_mistake(text: &str) -> bool {
    let sign_pattern = regex!(
        r"(?-u)has no attribute|unexpected keyword argument|required positional argument|object is not (?:subscriptable|callable|iterable)",
        r"|unsupported operand|not supported between instances|can only concatenate|index out of range|referenced before assignment|cannot access local variable",
        r"|is not JSON serializable|codec can't (?:en|de)code|[Ii]ncorrect number of bindings|Error binding parameter|ambiguous column|nil pointer|to a ByteString|Invalid character in header",
    );
    let mut names = text.split(|letter: char| !letter.is_alphanumeric());
    sign_pattern.is_match(text)
        || JAVASCRIPT_MISTAKES.iter().any(|sign| text.contains(sign))
        || names.any(|name| name != "TypeError" && name != "panic" && is_among(MISTAKES, name))
}

/// For a call that failed, but not after a made-up answer, which may lack what a real one always has.
pub fn fault(reply: &Reply) -> Option<Fault> {
    let frame_pattern = regex!(
        r"(?m)Traceback \(most recent call last\)|(?<js>^\s+at .+:[0-9]+:[0-9]+)|^\s+at [A-Za-z].*\(|^goroutine [0-9]+ \[|\.rb:[0-9]+:in |panicked at ",
    );
    let raised_pattern = regex!(
        r"(?m)(?:^|[\s|])(?:[A-Za-z_][A-Za-z0-9_]*\.)*(?<kind>(?:[A-Z][A-Za-z]*)?(?:Error|Exception)|StopIteration|panic)(?:ked at[^\n]*\n?|(?: \[[A-Z_]+\])?:|\r?$)[ ]*(?<said>[^\n]*)",
    );
    if reply.is_made_up() {
        return None;
    }
    let Some(frame) = frame_pattern.captures(&reply.log) else { return in_the_answer(reply) };
    let is_javascript = frame.name("js").is_some();
    let raised = raised_pattern.captures_iter(&reply.log).filter_map(|found| {
        Some((found.name("kind")?.as_str(), found.name("said")?.as_str().trim()))
    });
    let raised: Vec<(&str, &str)> = raised
        .filter(|(_, said)| !WRAPPERS.iter().any(|wrapper| said.starts_with(wrapper)))
        .collect();
    // Python lists a cause before what was raised for it, which is what the author meant to say.
    let (kind, said) = raised.last().copied().unwrap_or(("exception", ""));
    let (kind, is_a_mistake) = match is_javascript {
        true if JAVASCRIPT_MISTAKES.iter().any(|sign| said.contains(sign)) => ("TypeError", true),
        true => (kind, false),
        false => (kind, is_among(MISTAKES, kind)),
    };
    let message =
        format!("a valid call fails, and the server logs a traceback: {kind}: {}", untrusted(said));
    Some(match is_a_mistake {
        true => Fault::new(&UNCAUGHT_EXCEPTION, message).about(kind),
        false => Fault::new(&LOGGED_EXCEPTION, message),
    })
}

/// The TypeScript SDK and Python's before version 2 log nothing, and answer with the exception's
/// message. Only messages count that a tool which evaluates its input is unlikely to pass on.
fn in_the_answer(reply: &Reply) -> Option<Fault> {
    let pattern = regex!(
        r"\A(?:[^\n]{0,80}: )?(?:",
        r"(?<TypeError>Cannot (?:read|set|destructure) propert[^\n]*(?:undefined|null)[^\n]*",
        r"|'NoneType' object is not [a-z]+|unsupported operand type[^\n]*'NoneType'[^\n]*",
        r"|object of type 'NoneType' has no len\(\)|Object of type [A-Za-z]+ is not JSON serializable)",
        r"|(?<AttributeError>'(?:NoneType|str|int|float|list|dict|tuple)' object has no attribute '[a-z_]+')",
        r"|(?<IndexError>(?:list|string|tuple) (?:assignment )?index out of range|pop from empty list)",
        r"|(?<UnboundLocalError>cannot access local variable [^\n]*|local variable [^\n]* referenced before assignment)",
        r"|(?<ZeroDivisionError>(?:float (?:floor )?division|integer (?:division or )?modulo) by zero)",
        r")\s*\z",
        // A key in capitals is a variable that the run was not given.
        r"|\AError (?:executing|calling) tool [^\s]+: (?:(?<KeyError>'[a-z0-9_-]*')|(?<doubtful>division by zero))\z",
    );
    let text = reply.prose();
    let found =
        pattern.captures(&text).filter(|_| reply.result().is_some() && reply.is_refusal())?;
    let (kind, said) =
        pattern.capture_names().flatten().find_map(|kind| Some((kind, found.name(kind)?)))?;
    let said = untrusted(said.as_str());
    Some(match kind {
        // An author may write these very words.
        "doubtful" => Fault::new(
            &LOGGED_EXCEPTION,
            format!("a valid call fails with what looks like an uncaught exception: {said}"),
        ),
        _ => Fault::new(
            &UNCAUGHT_EXCEPTION,
            format!("a valid call fails with an uncaught {kind}: {said}"),
        )
        .about(kind),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_is_seen_in_the_answer_alone() {
        let (mistake, other) = (Some("uncaught-exception"), Some("logged-exception"));
        for (text, due) in [
            ("Cannot read properties of undefined (reading 'id')", mistake),
            ("Error: Cannot destructure property 'a' of 'b' as it is null.", mistake),
            ("x is not defined", None),
            ("Cannot read properties of this file", None),
            ("The page threw:\nCannot read properties of null (reading 'a')", None),
            ("Error executing tool t: float division by zero", mistake),
            ("Error executing tool t: 'NoneType' object is not subscriptable", mistake),
            ("Error calling tool 't': list index out of range", mistake),
            ("Error executing tool t: 'note-1'", mistake),
            ("Error executing tool t: division by zero", other),
            ("Error executing tool t: Division by zero is not allowed", None),
            ("Error executing tool t: 'API_KEY'", None),
            ("Error executing tool t: 'no such note'", None),
            ("Unknown unit: 'abc'", None),
            ("Error executing tool t: name 'x' is not defined", None),
        ] {
            let result = json!({"isError": true, "content": [{"type": "text", "text": text}]});
            let reply = Reply { body: hallmark_client::Body::Result(result), ..Reply::default() };
            assert_eq!(fault(&reply).map(|fault| fault.rule.name), due, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_told_from_a_refusal_in_each_language() {
        let python = |last: &str| {
            format!("Traceback (most recent call last):\n  File \"a.py\", line 1\n{last}\n")
        };
        let wrapped =
            python("KeyError: 'a'") + &python("sdk.ToolError: Error executing tool t: 'a'");
        let handled = python("KeyError: 'a'") + &python("ValueError: no such note");
        let (mistake, other) = (Some("uncaught-exception"), Some("logged-exception"));
        for (log, due) in [
            (python("KeyError: 'a'").as_str(), mistake),
            (&python("AssertionError"), mistake),
            (&wrapped, mistake),
            (&handled, other),
            ("failed: TypeError: Cannot read properties of null\n    at f (/a.js:1:2)", mistake),
            ("TypeError [ERR_INVALID_ARG_VALUE]: no null bytes\n    at f (/a.js:1:2)", other),
            ("java.lang.NullPointerException: x\n\tat a.B.c(B.java:12)", mistake),
            ("thread 'w' panicked at src/a.rs:1:2:\nindex out of bounds", mistake),
            ("panic: nil map\n\ngoroutine 7 [running]:", mistake),
            ("WARNING KeyError: 'a' was handled", None),
            ("", None),
        ] {
            let reply = Reply { log: log.into(), ..Reply::default() };
            assert_eq!(fault(&reply).map(|fault| fault.rule.name), due, "{log}");
        }
    }
}
