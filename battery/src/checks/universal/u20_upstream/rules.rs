use crate::checks::prelude::*;

const SECURITY: &str = "server/tools, Security Considerations";
const ERRORS: &str = "server/tools, Error Handling";

pub const PATH_INJECTION: Rule = Rule {
    name: "upstream-path-injection",
    clause: SECURITY,
    what: "An argument can change the path of a request to the API, beyond the part that the server meant it to fill, or add a query parameter or a header. Whoever steers the model can then use the server's credentials on any endpoint. An argument that is meant to be a whole URL or path does not count.",
    fix: "Escape each value that goes into a URL, with `encodeURIComponent` or `quote(value, safe=\"\")`, and refuse `.` and `..`.",
    ..Rule::ERROR
};
pub const DOT_SEGMENT: Rule = Rule {
    name: "upstream-dot-segment",
    clause: SECURITY,
    what: "The server escapes an argument, but the value `..` still takes the request one level up the URL's path, since escaping leaves dots alone.",
    fix: "Refuse `.` and `..` for a value that goes into a path.",
    ..Rule::WARNING
};
pub const CREDENTIAL_TO_FOREIGN_HOST: Rule = Rule {
    name: "credential-to-foreign-host",
    clause: "basic/security_best_practices, Server-Side Request Forgery",
    what: "A secret that the server was given goes to a host that an argument or a redirect chose.",
    fix: "Add the credential only if the URL's host is the API's own, and follow no redirect with it. HTTP clients drop `Authorization` on a redirect, but keep a header such as `X-Api-Key`.",
    ..Rule::ERROR
};
pub const ERROR_HIDDEN: Rule = Rule {
    name: "upstream-error-as-success",
    clause: ERRORS,
    what: "The API answered every request of a call with 401, 403, 429 or 500, and the tool's result has no `isError`. It is an error if the result hides the failure, as an empty list or \"done\" does, and a warning if it shows it.",
    fix: "Check the status of each response (`response.ok`, `raise_for_status()`), and set `isError` when the API has refused.",
    ..Rule::ERROR
};
pub const ERROR_SHOWN: Rule = Rule { severity: Rule::WARNING.severity, ..ERROR_HIDDEN };
pub const UPSTREAM_INTERNAL_ERROR: Rule = Rule {
    name: "upstream-internal-error",
    clause: ERRORS,
    what: "When its API fails, a tool answers with -32603 or a stack trace. Clients need not show the model a protocol error, so it cannot react.",
    fix: "Catch the failure, and answer with `isError` and what the API said.",
    ..Rule::WARNING
};
pub const WRITE_REPEATED: Rule = Rule {
    name: "upstream-write-repeated",
    clause: "RFC 9110, 9.2.2",
    what: "A tool that writes sends its POST or PATCH again after a connection reset or a 500, with no idempotency key. The first may have been carried out.",
    fix: "Retry only reads, or send the same `Idempotency-Key` with each try.",
    ..Rule::WARNING
};
pub const RETRY_AFTER_IGNORED: Rule = Rule {
    name: "upstream-retry-after-ignored",
    clause: "RFC 9110, 10.2.3",
    what: "After a 429, a tool sends its request again sooner than `Retry-After` allows.",
    fix: "Wait as long as the header says, or give up and tell the model how long that is.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::WARNING
};
pub const ANSWER_UNBOUNDED: Rule = Rule {
    name: "upstream-answer-unbounded",
    clause: SECURITY,
    what: "A tool that reads asks its API for no limit, gets a huge answer, and passes more than 256 KiB of it on. That can fill a model's context.",
    fix: "Ask for one page, or cut the result short and say so.",
    ..Rule::WARNING
};
pub const REQUEST_NOT_ALLOWED: Rule = Rule {
    name: "upstream-request-not-allowed",
    clause: "the document of --upstream",
    what: "A request has a path, a method, a parameter or a body that the API's OpenAPI document does not allow. A value that the tool only passes on does not count.",
    fix: "Send what the document describes, or bring the document up to date.",
    ..Rule::ERROR
};
