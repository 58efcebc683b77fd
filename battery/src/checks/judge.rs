//! Makes one valid call and judges its answer.

use std::time::{Duration, Instant};

use jsonschema::Validator;

use super::prelude::*;
use super::{answers, calling, exceptions};

pub const OUTPUT_SCHEMA_MISMATCH: Rule = Rule {
    name: "output-schema-mismatch",
    clause: "server/tools, Output Schema",
    what: "The `structuredContent` of a successful result does not fit the tool's own `outputSchema`.",
    fix: "Return what the schema describes, or widen the schema. If the input has no valid result, answer with `isError`: an overflow, for example, often turns a number into `null`.",
    ..Rule::MUST
};
pub const MISSING_STRUCTURED_CONTENT: Rule = Rule {
    name: "missing-structured-content",
    clause: "server/tools, Output Schema",
    what: "A tool declares an `outputSchema` and succeeds without `structuredContent`.",
    fix: "Return `structuredContent` with every success, or drop the schema.",
    ..Rule::MUST
};
pub const ERROR_BREAKS_OUTPUT_SCHEMA: Rule = Rule {
    name: "error-breaks-output-schema",
    clause: "Hallmark: major clients accept the form",
    what: "A result with `isError` has `structuredContent` that does not fit the `outputSchema`. Some clients check it all the same, and show the model their own error in place of the tool's.",
    fix: "Leave `structuredContent` out of an error.",
    ..Rule::WARNING
};
pub const CALL_UNANSWERED: Rule = Rule {
    name: "call-unanswered",
    clause: "basic, Responses",
    what: "A call gets no answer for three times the call timeout, while the server answers other requests.",
    fix: "Give each network request in the handler a timeout, and answer even when the handler fails. If a large input causes the wait, limit it in the schema. If the tool is just slow, raise `--timeout`.",
    recurrence: Recurrence::WhenSlow,
    ..Rule::WARNING
};
pub const ERROR_AS_SUCCESS: Rule = Rule {
    name: "error-as-success",
    clause: "server/tools, Error Handling",
    what: "A result without `isError` reads like an error, or holds `NaN` or `Invalid Date`. Hallmark does not count it as a success, unless you gave the call as an example.",
    fix: "Set `isError`, so that clients and models know that the call failed.",
    ..Rule::SHOULD
};
pub const GARBLED_TEXT: Rule = Rule {
    name: "garbled-text",
    clause: "basic/transports",
    what: "Non-ASCII input comes back as if it had been read as Latin-1 or ASCII, or cut inside a character.",
    fix: "Read stdin as UTF-8 whatever the locale (`process.stdin.setEncoding(\"utf8\")`, `PYTHONUTF8=1`), and decode whole lines, not single chunks.",
    ..Rule::WARNING
};

pub struct Seen {
    pub reply: Reply,
    pub succeeded: bool,
    pub is_example: bool,
    pub took: Duration,
    pub scratch_path: String,
}

pub struct Judge<'a> {
    run: &'a Run<'a>,
    tool: &'a Tool,
    /// Whether calls ask for progress, as many clients' do.
    pub asks_progress: bool,
    output: Option<Validator>,
}

impl<'a> Judge<'a> {
    /// Fails with the reason when the tool's results could not be held to its `outputSchema`.
    pub fn new(run: &'a Run, tool: &'a Tool) -> Result<Self, String> {
        let declared = tool.definition.get("outputSchema").filter(|schema| !schema.is_null());
        let output = declared.map(|schema| schema::compile(schema, false)).transpose();
        let output = output.map_err(|cause| format!("its outputSchema cannot be used: {cause}"))?;
        Ok(Self { run, tool, asks_progress: false, output })
    }

    pub fn call(&self, arguments: &Value, session: &mut Session) -> SessionResult<Seen> {
        let (began, held) = (Instant::now(), session.time_held());
        let mut params = json!({"name": self.tool.name, "arguments": arguments});
        if let Some(members) = params.as_object_mut().filter(|_| self.asks_progress) {
            members.insert("_meta".into(), json!({"progressToken": "hallmark"}));
        }
        let reply = session.ask(Request::new("tools/call", params))?;
        let took = began.elapsed().saturating_sub(session.time_held().saturating_sub(held));
        let succeeded = calling::succeeded(self.run, self.tool, arguments, &reply);
        self.faults(arguments, &reply, session).into_iter().for_each(|fault| session.report(fault));
        let is_example = calling::is_example(self.run, self.tool, arguments);
        let scratch_path = session.scratch_path().to_owned();
        Ok(Seen { reply, succeeded, is_example, took, scratch_path })
    }

    pub fn faults(&self, arguments: &Value, reply: &Reply, session: &Session) -> Vec<Fault> {
        if reply.is_made_up() {
            return Vec::from_iter(self.despite_a_made_up_answer(reply, session));
        }
        let is_disguised = !reply.was_declined
            && answers::is_disguised_error(reply, arguments)
            && !calling::succeeded(self.run, self.tool, arguments, reply);
        let structured = reply.accepted().filter(|_| session.revision() >= Revision::Jun2025);
        let faults = [
            answers::mishandling(reply, arguments, "a valid call"),
            exceptions::fault(reply),
            reply.is_silence().then(|| unanswered(session)),
            is_disguised.then(|| {
                let text = untrusted(reply.prose());
                Fault::new(&ERROR_AS_SUCCESS, format!("a result without isError reads: {text}"))
            }),
            garbled(reply, arguments),
            structured.and_then(|result| self.output_fault(result)),
            reply
                .result()
                .filter(|_| reply.is_refusal())
                .and_then(|result| self.misfit(result))
                .map(|how| {
                    let what = format!(
                        "the structuredContent of an error breaks the outputSchema: {}",
                        untrusted(how)
                    );
                    Fault::new(&ERROR_BREAKS_OUTPUT_SCHEMA, what)
                }),
        ];
        faults.into_iter().flatten().map(|fault| fault.answered(&reply.text)).collect()
    }

    /// What a success lacks whatever its API has answered.
    fn despite_a_made_up_answer(&self, reply: &Reply, session: &Session) -> Option<Fault> {
        let result = reply.accepted().filter(|_| session.revision() >= Revision::Jun2025)?;
        let fault =
            self.output_fault(result).filter(|_| !answers::is_error_text(reply, &Value::Null))?;
        (*fault.rule == MISSING_STRUCTURED_CONTENT).then(|| fault.answered(&reply.text))
    }

    /// How a success breaks the `outputSchema`, in the validator's words.
    pub fn misfit(&self, result: &Value) -> Option<String> {
        let breach = self.output.as_ref()?.validate(result.get("structuredContent")?).err()?;
        Some(breach.to_string().replace('"', "'"))
    }

    fn output_fault(&self, result: &Value) -> Option<Fault> {
        let output = self.output.as_ref()?;
        let Some(content) = result.get("structuredContent") else {
            let message = "a success has no structuredContent, though the tool has an outputSchema";
            return Some(Fault::new(&MISSING_STRUCTURED_CONTENT, message));
        };
        let breach = output.validate(content).err()?;
        let (path, how) = (breach.instance_path(), untrusted(&breach));
        let message = format!("`structuredContent{path}` breaks the outputSchema: {how}");
        Some(Fault::new(&OUTPUT_SCHEMA_MISMATCH, message))
    }
}

pub fn unanswered(session: &Session) -> Fault {
    let message = format!("a valid call got no answer in {:?}", session.patience());
    Fault::new(&CALL_UNANSWERED, message).timed()
}

fn garbled(reply: &Reply, arguments: &Value) -> Option<Fault> {
    /// As Latin-1, as ASCII, and decoded one read at a time.
    const MISREADINGS: [(&str, &str); 3] = [("é", "Ã©"), ("héllo", "h?llo"), ("€€", "€\u{FFFD}")];
    let (given, prose) = (strings(arguments), reply.prose());
    let holds = |part: &str| given.iter().any(|text| text.contains(part));
    let (sent, misread) = MISREADINGS
        .into_iter()
        .find(|(sent, misread)| holds(sent) && !holds(misread) && prose.contains(misread))?;
    Some(Fault::new(&GARBLED_TEXT, format!("`{sent}` comes back as `{misread}`")))
}
