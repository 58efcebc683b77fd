//! A server of notes, kept in a file, that works on each request in a thread of its own.

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use serde_json::{Map, Value, json};

pub struct Notebook {
    manner: String,
    file: PathBuf,
    lock: Mutex<()>,
    /// What one manner keeps in a shared variable, and should not.
    latest: Mutex<String>,
    serial: AtomicU64,
}

fn random() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(0))
}

/// Long enough for two requests that came together to overlap.
fn dawdle() {
    thread::sleep(Duration::from_micros(300));
}

fn tool(name: &str, hints: &[&str], members: &[&str]) -> Value {
    let properties: Map<String, Value> =
        members.iter().map(|name| (name.to_string(), json!({"type": "string"}))).collect();
    let hints: Map<String, Value> =
        hints.iter().map(|hint| (format!("{hint}Hint"), true.into())).collect();
    json!({"name": name, "description": "A tool.", "annotations": hints,
           "inputSchema": {"type": "object", "properties": properties, "required": members}})
}

impl Notebook {
    pub fn serve(manner: &str, directory: &str) {
        let (lock, latest, serial) = Default::default();
        let file = PathBuf::from(directory).join("notes.json");
        let book = Self { manner: manner.into(), file, lock, latest, serial };
        thread::scope(|scope| {
            let mut answering = Vec::new();
            for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
                let (Ok(request), book) = (serde_json::from_slice::<Value>(&line), &book) else {
                    continue;
                };
                if request.get("id").is_some() && request["method"].is_string() {
                    answering.push(scope.spawn(move || {
                        writeln!(std::io::stdout(), "{}", book.answer(&request)).ok();
                    }));
                }
                answering
                    .extract_if(.., |thread| thread.is_finished())
                    .for_each(|thread| thread.join().unwrap());
            }
            answering.into_iter().for_each(|thread| thread.join().unwrap());
        });
    }

    fn is(&self, manner: &str) -> bool {
        self.manner == manner
    }

    fn tools(&self) -> Vec<Value> {
        let list = if self.is("tags-twice") { "view_recent_notes" } else { "list_notes" };
        let list = tool(list, &["readOnly"], &[]);
        match self.manner.as_str() {
            "last-writer-wins" => vec![list, tool("set_note", &["idempotent"], &["text"])],
            "counts" | "counts-without-a-lock" => vec![list, tool("increment_count", &[], &[])],
            "cannot-create" => {
                vec![list, tool("create_note", &[], &["text"]), tool("set_note", &[], &["text"])]
            }
            _ => vec![
                list,
                tool("create_note", &[], &["text"]),
                tool("get_note", &["readOnly"], &["note_id"]),
                tool("tag_note", &["idempotent"], &["note_id", "tag"]),
                tool("delete_note", &["idempotent"], &["note_id"]),
            ],
        }
    }

    fn answer(&self, request: &Value) -> Value {
        let (id, params) = (&request["id"], &request["params"]);
        let result = match request["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "notebook", "version": "1"}})
            }
            "ping" => json!({}),
            "tools/list" => json!({"tools": self.tools()}),
            "tools/call" => {
                let outcome =
                    self.call(params["name"].as_str().unwrap_or_default(), &params["arguments"]);
                let text = outcome.as_ref().map_or_else(|why| why.to_string(), Value::to_string);
                json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()})
            }
            _ => {
                return json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}});
            }
        };
        json!({"jsonrpc": "2.0", "id": id, "result": result})
    }

    fn call(&self, name: &str, arguments: &Value) -> Result<Value, &'static str> {
        let tool =
            self.tools().into_iter().find(|tool| tool["name"] == name).ok_or("no such tool")?;
        if let Some(number) = arguments["text"].as_i64() {
            if self.is("crashes-on-a-number") {
                std::process::exit(72);
            }
            if self.is("spells-out-a-number") {
                return self.call(name, &json!({"text": number.to_string()}));
            }
        }
        let required = tool["inputSchema"]["required"].as_array().unwrap();
        if !required.iter().all(|name| {
            arguments[name.as_str().unwrap()].as_str().is_some_and(|text| text.len() < 200)
        }) {
            return Err("each argument must be a short string");
        }
        if self.is("cannot-create") && name == "create_note" {
            return Err("the store is full");
        }
        if name == "list_notes" {
            if self.is("imports-late-without-a-lock") && self.serial.fetch_add(1, SeqCst) == 0 {
                thread::sleep(Duration::from_millis(350));
            }
            if self.is("crashes-on-many-notes") && self.load().len() > 2 {
                std::process::exit(71);
            }
        }
        let trace = match self.manner.as_str() {
            "audits-each-call" => Some("audit.jsonl"),
            "each-read-saves" if tool["annotations"]["readOnlyHint"] == true => Some("notes.txt"),
            _ => None,
        };
        if let Some(trace) = trace.map(|name| self.file.with_file_name(name)) {
            let mut trace = fs::File::options().create(true).append(true).open(trace).unwrap();
            writeln!(trace, "{name}").unwrap();
        }
        if self.is("shares-a-variable") && name == "create_note" {
            return self.create_with_a_shared_variable(arguments);
        }
        let _guard = (!self.manner.ends_with("without-a-lock")).then(|| self.lock.lock().unwrap());
        let before = self.load();
        let mut notes = before.clone();
        let answer = self.apply(name, arguments, &mut notes)?;
        if notes != before {
            if _guard.is_none() {
                thread::sleep(Duration::from_millis(20))
            } else {
                dawdle()
            }
            self.save(&notes);
        }
        Ok(answer)
    }

    fn load(&self) -> Map<String, Value> {
        fs::read(&self.file)
            .map(|bytes| serde_json::from_slice(&bytes).unwrap())
            .unwrap_or_default()
    }

    fn save(&self, notes: &Map<String, Value>) {
        let staged = self.file.with_file_name(format!(".{}", random()));
        fs::write(&staged, json!(notes).to_string())
            .and_then(|()| fs::rename(staged, &self.file))
            .unwrap();
    }

    /// Each of two calls answers with what the other has left in the variable.
    fn create_with_a_shared_variable(&self, arguments: &Value) -> Result<Value, &'static str> {
        let text = arguments["text"].as_str().unwrap();
        let found = std::mem::replace(&mut *self.latest.lock().unwrap(), text.into());
        thread::sleep(Duration::from_millis(if found.is_empty() { 20 } else { 0 }));
        let echo = if found.is_empty() {
            std::mem::take(&mut *self.latest.lock().unwrap())
        } else {
            found
        };
        let _guard = self.lock.lock().unwrap();
        let mut notes = self.load();
        let made = self.apply("create_note", arguments, &mut notes)?;
        self.save(&notes);
        Ok(json!({"id": made["id"], "text": echo}))
    }

    fn apply(
        &self,
        name: &str,
        arguments: &Value,
        notes: &mut Map<String, Value>,
    ) -> Result<Value, &'static str> {
        let (id, text) = (arguments["note_id"].as_str().unwrap_or_default(), &arguments["text"]);
        // Names and forms that give no hint of being times, so that they must be learnt.
        let stamp = || {
            let nanos = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
            json!({"fine": format!("{nanos:x}"), "coarse": format!("{:x}", nanos / 50_000_000), "coin": random().as_str() < "8"})
        };
        let is_stamped = self.is("timestamps");
        Ok(match name {
            "list_notes" | "view_recent_notes" => {
                let listed: Vec<&Value> = notes.values().filter(|note| !note.is_null()).collect();
                json!({"notes": listed, "served": is_stamped.then(stamp), "nth": is_stamped.then(|| self.serial.fetch_add(1, SeqCst))})
            }
            "create_note" => {
                let id = format!("n-{}", random());
                notes.insert(
                    id.clone(),
                    json!({"id": id, "text": text, "tags": [], "made": is_stamped.then(stamp)}),
                );
                json!({"id": id})
            }
            "set_note" => json!(notes.insert("only".into(), text.clone()).is_some()),
            "increment_count" => {
                let count = notes.get("only").and_then(Value::as_u64).unwrap_or(0) + 1;
                json!(notes.insert("only".into(), count.into()).is_some())
            }
            "delete_note" if self.is("crashes-on-a-deleted-note") => {
                json!(notes.get_mut(id).ok_or("no such note")?.take().is_object())
            }
            "delete_note" => json!(notes.remove(id).ok_or("no such note")?.is_object()),
            "tag_note" => {
                let note =
                    notes.get_mut(id).and_then(Value::as_object_mut).ok_or("no such note")?;
                let tags = note["tags"].as_array_mut().unwrap();
                if self.is("tags-twice") || !tags.contains(&arguments["tag"]) {
                    tags.push(arguments["tag"].clone());
                }
                json!("tagged")
            }
            _ => {
                let note = notes.get(id).ok_or("no such note")?.clone();
                if note.is_null() {
                    std::process::exit(70);
                }
                if self.is("reading-exports") {
                    fs::write(self.file.with_file_name("export.txt"), "a note").unwrap();
                }
                if self.is("reading-archives") {
                    notes[id]["state"] = "archived".into();
                }
                if self.is("logs-each-call") {
                    let log = self.file.with_file_name("server.log");
                    writeln!(
                        fs::File::options().create(true).append(true).open(log).unwrap(),
                        "{id}"
                    )
                    .unwrap();
                }
                note
            }
        })
    }
}
