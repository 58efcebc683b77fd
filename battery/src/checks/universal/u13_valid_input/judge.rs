//! Makes one valid call and judges its answer.

use std::time::{Duration, Instant};

use hallmark_benchkit::Severity::{Error, Warning};
use jsonschema::Validator;
use serde_json::Value;

use crate::checks::answers;
use crate::fault::{Fault, Rule};
use crate::runner::Tool;
use crate::schema;
use crate::text::strings;
use crate::wire::{Halt, Reply, Request, Revision, Session};

pub const OUTPUT_SCHEMA_MISMATCH: Rule = Rule {
    name: "output-schema-mismatch",
    severity: Error,
    clause: "server/tools, Output Schema",
    what: "A success's `structuredContent` does not fit the tool's own `outputSchema`.",
    fix: "Answer such input with `isError`, or widen the schema. An overflow often turns a number into `null`.",
};
pub const MISSING_STRUCTURED_CONTENT: Rule = Rule {
    name: "missing-structured-content",
    severity: Error,
    clause: "server/tools, Output Schema",
    what: "A tool declares an `outputSchema` and succeeds without `structuredContent`.",
    fix: "Return `structuredContent` with every success, or drop the schema.",
};
pub const CALL_UNANSWERED: Rule = Rule {
    name: "call-unanswered",
    severity: Warning,
    clause: "basic, Responses",
    what: "A call gets no answer for three times the call timeout, while the server answers other requests.",
    fix: "Bound the work in the schema, and answer even when the handler fails. If the tool is just slow, raise `--timeout`.",
};
pub const ERROR_AS_SUCCESS: Rule = Rule {
    name: "error-as-success",
    severity: Warning,
    clause: "server/tools, Error Handling",
    what: "A result without `isError` reads like an error, or holds `NaN` or `Invalid Date`. It is not counted as a success.",
    fix: "Set `isError`, so that clients and models know that the call failed.",
};
pub const GARBLED_TEXT: Rule = Rule {
    name: "garbled-text",
    severity: Warning,
    clause: "basic/transports",
    what: "Non-ASCII input comes back as if its UTF-8 had been read as Latin-1.",
    fix: "Read stdin as UTF-8, whatever the locale.",
};

pub struct Seen {
    pub reply: Reply,
    pub took: Duration,
    pub scratch_path: String,
}

pub struct Judge<'a> {
    tool: &'a Tool,
    /// `None` too for a schema that does not compile, which U2 reports.
    output: Option<Validator>,
}

impl<'a> Judge<'a> {
    pub fn new(tool: &'a Tool) -> Self {
        Self {
            tool,
            output: tool
                .definition
                .get("outputSchema")
                .and_then(|schema| schema::compile(schema, false).ok()),
        }
    }

    pub fn call(&self, arguments: &Value, session: &mut Session) -> Result<Seen, Halt> {
        let began = Instant::now();
        let reply = session.ask(Request::call(&self.tool.name, arguments))?;
        let took = began.elapsed();
        let faults = [
            answers::mishandling(&reply, arguments, "a valid call"),
            reply.is_silence().then(|| {
                Fault::new(
                    &CALL_UNANSWERED,
                    format!("a valid call got no answer in {:?}", session.patience()),
                )
                .timed()
            }),
            answers::is_disguised_error(&reply, arguments).then(|| {
                Fault::new(&ERROR_AS_SUCCESS, "a result without isError reads like an error")
            }),
            garbled(&reply, arguments),
            reply
                .accepted()
                .filter(|_| session.revision() >= Revision::Jun2025)
                .and_then(|result| self.output_fault(result)),
        ];
        faults.into_iter().flatten().for_each(|fault| session.report(fault.answered(&reply.text)));
        Ok(Seen { reply, took, scratch_path: session.scratch_path().to_owned() })
    }

    fn output_fault(&self, result: &Value) -> Option<Fault> {
        let output = self.output.as_ref()?;
        let Some(content) = result.get("structuredContent") else {
            return Some(Fault::new(
                &MISSING_STRUCTURED_CONTENT,
                "a success has no structuredContent, though the tool has an outputSchema",
            ));
        };
        let breach = output.validate(content).err()?;
        Some(Fault::new(
            &OUTPUT_SCHEMA_MISMATCH,
            format!(
                "structuredContent{} breaks the outputSchema: {breach}",
                breach.instance_path()
            ),
        ))
    }
}

fn garbled(reply: &Reply, arguments: &Value) -> Option<Fault> {
    let misread = "Ã©";
    let given = strings(arguments);
    (given.iter().any(|text| text.contains('é'))
        && !given.iter().any(|text| text.contains(misread))
        && reply.prose().contains(misread))
    .then(|| Fault::new(&GARBLED_TEXT, format!("`é` comes back as `{misread}`")))
}
