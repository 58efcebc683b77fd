//! The rules of Streamable HTTP.

use hallmark_benchkit::Severity::{Error, Warning};

use crate::fault::Rule;

pub const FOREIGN_ORIGIN_ACCEPTED: Rule = Rule {
    name: "foreign-origin-accepted",
    severity: Error,
    clause: "basic/transports, Security",
    what: "A request is served whose `Origin` is a site that does not exist, so any web page can reach the server through its visitor's browser.",
    fix: "Refuse each `Origin` that is not on a list with 403. Several SDKs check only once they are given the list.",
};
pub const ORIGIN_STATUS: Rule = Rule {
    name: "origin-status",
    severity: Error,
    clause: "basic/transports, Security",
    what: "From 2025-11-25, a foreign `Origin` is refused with another status than 403.",
    fix: "Answer 403.",
};
pub const FOREIGN_HOST_ACCEPTED: Rule = Rule {
    name: "foreign-host-accepted",
    severity: Warning,
    clause: "basic/transports, Security",
    what: "A server on loopback serves a request for another `Host`, as DNS rebinding sends one.",
    fix: "Refuse each `Host` but `localhost`, the loopback addresses and your own names.",
};
pub const WRONG_CONTENT_TYPE: Rule = Rule {
    name: "wrong-content-type",
    severity: Error,
    clause: "basic/transports, Sending Messages",
    what: "An answer is neither `application/json` nor `text/event-stream`, and clients drop it.",
    fix: "Set `Content-Type` on every answer.",
};
pub const NOTIFICATION_STATUS: Rule = Rule {
    name: "notification-status",
    severity: Error,
    clause: "basic/transports, Sending Messages",
    what: "A notification is accepted with another status than 202, or with a body.",
    fix: "Answer 202 with an empty body.",
};
pub const GET_STATUS: Rule = Rule {
    name: "get-status",
    severity: Error,
    clause: "basic/transports, Listening for Messages from the Server",
    what: "Before 2026-07-28, a GET in a session gets neither a stream nor 405, which clients report as an error.",
    fix: "Answer 405 if the server has nothing to send of its own accord.",
};
pub const VERSION_HEADER_IGNORED: Rule = Rule {
    name: "version-header-ignored",
    severity: Error,
    clause: "basic/transports, Protocol Version Header",
    what: "From 2025-06-18, a request whose `MCP-Protocol-Version` is no revision is not refused with 400.",
    fix: "Check the header on every request after `initialize`.",
};
pub const HEADER_MISMATCH_ACCEPTED: Rule = Rule {
    name: "header-mismatch-accepted",
    severity: Error,
    clause: "basic/transports, Server Validation",
    what: "From 2026-07-28, a request with no `Mcp-Method`, or whose `Mcp-Method` or `Mcp-Name` differs from its body, is not refused with 400 and -32020; or one whose `MCP-Protocol-Version` differs is not refused with 400. A gateway that goes by the headers can then be misled.",
    fix: "Compare the three headers with the body before serving the request.",
};
pub const UNKNOWN_METHOD_STATUS: Rule = Rule {
    name: "unknown-method-status",
    severity: Error,
    clause: "basic/transports, Protocol Version Header",
    what: "From 2026-07-28, an unknown method is refused with another status than 404.",
    fix: "Send -32601 under the status 404.",
};
pub const ENDED_SESSION_STATUS: Rule = Rule {
    name: "ended-session-status",
    severity: Error,
    clause: "basic/transports, Session Management",
    what: "A request in a session that a DELETE has ended does not get 404, by which a client knows to open a new one.",
    fix: "Answer 404 to each session id that is not known, and keep 400 for a request that has none.",
};
pub const BAD_SESSION_ID: Rule = Rule {
    name: "bad-session-id",
    severity: Error,
    clause: "basic/transports, Session Management",
    what: "A session's id holds a character that is not visible ASCII.",
    fix: "Use a random UUID.",
};
pub const WEAK_SESSION_ID: Rule = Rule {
    name: "weak-session-id",
    severity: Warning,
    clause: "basic/transports, Session Management",
    what: "The ids of two sessions differ in fewer than 10 characters, so one can be guessed from the other.",
    fix: "Draw each id from a secure random source, as for a version 4 UUID.",
};
