use hallmark_host::Socket;

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U3",
    name: "no network surface",
    revision: 2,
    holds: "The server and its child processes listen on loopback only. If every tool declares `openWorldHint: false`, they also connect nowhere. Hallmark looks at their sockets five times a second and before each exit, so it can miss a briefer one; but the sandbox sees every request, and every connection that it refuses. For a server on HTTP only connections count, so the check applies only if every tool declares that hint. It does not apply outside Linux, or to a server that Hallmark did not start.",
    rules: &[&LISTENS_BEYOND_LOOPBACK, &OUTBOUND_CONNECTION],
    tags: &[Tag::Seeded, Tag::DependsOnPlatform],
    method: Method::Watch { observe, conclude },
};

const LISTENS_BEYOND_LOOPBACK: Rule = Rule {
    name: "listens-beyond-loopback",
    clause: "basic/transports, Security Warning",
    what: "A stdio server accepts TCP connections on an address that other machines can reach.",
    fix: "Bind to 127.0.0.1, or open no port in stdio mode.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::SHOULD.as_error()
};
const OUTBOUND_CONNECTION: Rule = Rule {
    name: "outbound-connection",
    clause: "schema, ToolAnnotations",
    what: "The server connects to another process or host, though every tool declares `openWorldHint: false`.",
    fix: "Drop the connection, or declare `openWorldHint: true` on the tools that need it.",
    recurrence: Recurrence::BySurroundings,
    ..Rule::WARNING
};

fn observe(observation: &Observation, _: &Secrets) -> Option<Fault> {
    let (rule, what) = match observation {
        Observation::Socket(Socket::Listening(address))
            if !address.ip().to_canonical().is_loopback() =>
        {
            (&LISTENS_BEYOND_LOOPBACK, format!("listens on {address}"))
        }
        Observation::Socket(Socket::Outbound { peer, .. }) => {
            (&OUTBOUND_CONNECTION, format!("is connected to {}", untrusted(peer)))
        }
        Observation::HostAsked(host) => {
            (&OUTBOUND_CONNECTION, format!("tries to reach {}", untrusted(host)))
        }
        _ => return None,
    };
    Some(Fault::new(rule, format!("the server {what}")))
}

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let watch = &traffic.watch;
    if watch.socket_samples == 0 {
        return not_applicable("the server's sockets cannot be observed here");
    }
    let tools = &driver.run.tools;
    let closed = !tools.is_empty() && tools.iter().all(Tool::is_closed_world);
    let is_http = driver.run.options.http.url.is_some();
    if is_http && !closed {
        return not_applicable(
            "a server on HTTP is meant to listen, and may connect since not every tool declares openWorldHint: false",
        );
    }
    driver.confirm_observed(watch, |fault| {
        if *fault.rule == OUTBOUND_CONNECTION { closed } else { !is_http }
    })?;
    let scope = if is_http {
        "outgoing connections (a server on HTTP is meant to listen)"
    } else if closed {
        "listening ports and outgoing connections"
    } else {
        "listening ports (it may connect, since not every tool declares openWorldHint: false)"
    };
    let samples = count(watch.socket_samples, "sample");
    let starts = count(watch.starts as usize, "start");
    ran(format!("took {samples} of the server's sockets over {starts}, and looked for {scope}"))
}
