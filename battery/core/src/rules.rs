//! The rules that several checks share.

use crate::{Recurrence, Rule};

pub const CRASH_OR_FREEZE: Rule = Rule {
    name: "crash-or-freeze",
    clause: "basic, Responses",
    what: "The server exits, or answers nothing at all for three times the call timeout. The two are one rule because the machine decides which happens.",
    fix: "For a crash, catch the failure and answer with an error. For a freeze, bound the input in the schema, make web requests with an async client and a timeout, and move long work off the main thread. If the server is only slow, raise `--timeout`.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::ERROR
};

pub const REQUEST_UNANSWERED: Rule = Rule {
    name: "request-unanswered",
    clause: "basic, Responses",
    what: "A valid request gets no answer for three times the call timeout, while later ones are answered.",
    fix: "Answer every request, with an error if need be, and give each network call in a handler a timeout. If you parse stdin yourself, split it into lines, since one read may hold half a message or several.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::MUST
};

pub const INTERNAL_ERROR: Rule = Rule {
    name: "internal-error",
    clause: "server/tools, Error Handling",
    what: "A foreseeable request is answered with -32603 or HTTP 500, which says that the server itself is broken. It is a warning if the request was rightly refused, and only the code is wrong.",
    fix: "Answer with `isError` and a message that a model can act on, or with -32602.",
    ..Rule::ERROR
};

pub const WRONG_ERROR_CODE: Rule = INTERNAL_ERROR.as_warning();

pub const STACK_TRACE: Rule = Rule {
    name: "stack-trace",
    clause: "server/tools, Security Considerations",
    what: "An error carries a stack trace, which shows the server's paths and code and tells a model nothing.",
    fix: "Log the trace on stderr, and answer with what was wrong with the request.",
    ..Rule::ERROR
};
