//! U16 beside a clock that happens to tick during each call.

use std::sync::Mutex;
use std::time::Instant;

use super::*;

/// The rules that fire if what `list` gives moves with each call of `t`, and perhaps after a pause.
fn rules(moves_by_itself: bool, takes_no_arguments: bool) -> Vec<String> {
    let mut list = safe_tool("list");
    list["inputSchema"] = json!({"type": "object", "properties": {}});
    let (heard, paused) = (Mutex::new(Instant::now()), AtomicUsize::new(usize::MAX));
    let ran = run(options().only("U16"), json!([safe_tool("t"), list]), move |turn| {
        let silence = std::mem::replace(&mut *heard.lock().unwrap(), Instant::now()).elapsed();
        if moves_by_itself && silence > Duration::from_secs(1) {
            paused.store(turn.start, Ordering::Relaxed);
        }
        let is_of_t = |message: &&Value| message["params"]["arguments"]["text"].is_string();
        // After a pause, no two looks agree.
        let ticks = match paused.load(Ordering::Relaxed) == turn.start {
            true => turn.so_far.len(),
            false => turn.so_far.iter().filter(is_of_t).count(),
        };
        match turn.message["params"]["name"].as_str() {
            Some("list") => Act::Result(text(&json!({"mark": format!("m{ticks}")}).to_string())),
            Some("t") if turn.text().is_none() && !takes_no_arguments => {
                Act::Result(json!({"content": [], "isError": true}))
            }
            _ => Act::Usual,
        }
    });
    ran.check("U16").findings.iter().map(|finding| finding.rule.clone()).collect()
}

#[test]
fn what_varies_in_the_control_is_not_the_calls_doing() {
    for takes_no_arguments in [false, true] {
        assert_eq!(rules(false, takes_no_arguments), ["read-only-writes"]);
        assert_eq!(rules(true, takes_no_arguments), NOTHING);
    }
}
