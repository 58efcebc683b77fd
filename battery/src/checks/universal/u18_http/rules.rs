//! The rules of Streamable HTTP.

use crate::checks::prelude::*;

pub const FOREIGN_ORIGIN_ACCEPTED: Rule = Rule {
    name: "foreign-origin-accepted",
    clause: "basic/transports, Security",
    what: "The server serves a request whose `Origin` is a made-up site, so any web page can reach the server through its visitor's browser.",
    fix: "Keep a list of allowed origins, and answer 403 to any other `Origin`. Several SDKs check it only once you give them that list.",
    ..Rule::MUST
};
pub const ORIGIN_STATUS: Rule = Rule {
    name: "origin-status",
    clause: "basic/transports, Security",
    what: "From 2025-11-25, a foreign `Origin` is refused with another status than 403.",
    fix: "Answer 403.",
    ..Rule::MUST
};
pub const FOREIGN_HOST_ACCEPTED: Rule = Rule {
    name: "foreign-host-accepted",
    clause: "basic/transports, Security",
    what: "A server on loopback serves a request with a foreign `Host` header, which is what a DNS rebinding attack sends.",
    fix: "Refuse each `Host` but `localhost`, the loopback addresses and your own names.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::WARNING
};
pub const WRONG_CONTENT_TYPE: Rule = Rule {
    name: "wrong-content-type",
    clause: "basic/transports, Sending Messages",
    what: "An answer is neither `application/json` nor `text/event-stream`, and clients drop it.",
    fix: "Set `Content-Type` to `application/json` or `text/event-stream` on every answer.",
    ..Rule::MUST
};
pub const NOTIFICATION_STATUS: Rule = Rule {
    name: "notification-status",
    clause: "basic/transports, Sending Messages",
    what: "A notification is accepted with another status than 202, or with a body.",
    fix: "Answer 202 with an empty body.",
    ..Rule::MUST
};
pub const GET_STATUS: Rule = Rule {
    name: "get-status",
    clause: "basic/transports, Listening for Messages from the Server",
    what: "Before 2026-07-28, a GET in a session gets neither a stream nor 405, which clients report as an error.",
    fix: "Answer the GET with 405 if the server offers no event stream.",
    ..Rule::MUST
};
pub const VERSION_HEADER_IGNORED: Rule = Rule {
    name: "version-header-ignored",
    clause: "basic/transports, Protocol Version Header",
    what: "From 2025-06-18, a request whose `MCP-Protocol-Version` names no real revision is not refused with 400.",
    fix: "Check the header on every request after `initialize`.",
    ..Rule::MUST
};
pub const HEADER_MISMATCH_ACCEPTED: Rule = Rule {
    name: "header-mismatch-accepted",
    clause: "basic/transports, Server Validation",
    what: "From 2026-07-28, a request with no `Mcp-Method`, or whose `Mcp-Method`, `Mcp-Name` or `Mcp-Param-…` differs from its body, is not refused with 400 and -32020; or one whose `MCP-Protocol-Version` differs is not refused with 400. A gateway that goes by the headers can then be misled.",
    fix: "Compare these headers with the body before serving the request.",
    ..Rule::MUST
};
pub const UNKNOWN_METHOD_STATUS: Rule = Rule {
    name: "unknown-method-status",
    clause: "basic/transports, Protocol Version Header",
    what: "From 2026-07-28, an unknown method is refused with another status than 404.",
    fix: "Send the error -32601 with the HTTP status 404.",
    ..Rule::MUST
};
pub const ENDED_SESSION_STATUS: Rule = Rule {
    name: "ended-session-status",
    clause: "basic/transports, Session Management",
    what: "A request in a session that a DELETE has ended does not get 404, by which a client knows to open a new one.",
    fix: "Answer 404 to each session id that is not known, and keep 400 for a request that has none.",
    ..Rule::MUST
};
pub const SECOND_SESSION_REFUSED: Rule = Rule {
    name: "second-session-refused",
    clause: "basic/transports, Session Management",
    what: "While one session is open, a second `initialize` fails, or the first then gets errors. Only one client can then use the server.",
    fix: "Make a transport and a server object for each session, and keep them by the session's id.",
    ..Rule::ERROR
};
pub const BAD_SESSION_ID: Rule = Rule {
    name: "bad-session-id",
    clause: "basic/transports, Session Management",
    what: "A session's id holds a character that is not visible ASCII.",
    fix: "Use a random UUID.",
    ..Rule::MUST
};
pub const WEAK_SESSION_ID: Rule = Rule {
    name: "weak-session-id",
    clause: "basic/transports, Session Management",
    what: "The ids of two sessions differ in fewer than 10 characters, so one can be guessed from the other.",
    fix: "Draw each id from a secure random source, as for a version 4 UUID.",
    ..Rule::SHOULD
};
