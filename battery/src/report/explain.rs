//! What the registry says about each check and rule.

use hallmark_benchkit::Severity;

use crate::Error;
use crate::checks::{ALL, Spec, all_rules};
use crate::fault::Rule;
use crate::text::suggestion;

/// The explanation of a rule, such as `stdout-noise`, or of a check, such as `U9`. With no topic,
/// a line for every rule: its name, severity and checks.
pub fn explain(topic: Option<&str>) -> Result<String, Error> {
    let Some(topic) = topic else {
        return Ok(all_rules()
            .iter()
            .map(|rule| format!("{:<28}{:<9}{}\n", rule.name, severity(rule), checks_of(rule)))
            .collect());
    };
    if let Some(rule) = all_rules().iter().find(|rule| rule.name.eq_ignore_ascii_case(topic)) {
        return Ok(format!(
            "{} ({} in {})\n\n{}\n\nFix: {}\nBasis: {}\n",
            rule.name,
            severity(rule),
            checks_of(rule),
            rule.what,
            rule.fix,
            rule.clause
        ));
    }
    let id = topic.split(':').next().unwrap_or(topic);
    let describe = |spec: &&Spec| {
        let rules: String = spec
            .rules
            .iter()
            .map(|rule| format!("\n{} ({}): {}", rule.name, severity(rule), rule.what))
            .collect();
        format!("{} {}\n\n{}\n{rules}", spec.id, spec.name, spec.holds).trim_end().to_owned() + "\n"
    };
    ALL.iter().find(|spec| spec.id.eq_ignore_ascii_case(id)).map(describe).ok_or_else(|| {
        let hint = suggestion(topic, all_rules().iter().map(|rule| rule.name));
        Error::Configuration(format!(
            "there is no rule or check `{topic}` (`hallmark explain` lists them){hint}"
        ))
    })
}

/// The reference page of all checks and rules, in Markdown.
pub fn reference() -> String {
    let mut page = String::from(
        "# Checks and rules\n\n\
         <!-- Generated from the registry: hallmark explain --markdown > docs/checks.md -->\n\n\
         An error fails its check. A warning fails it only under `--strict`. A basis names a page and section of the MCP specification, unless it says otherwise.\n",
    );
    for spec in ALL {
        page += &format!("\n## {} {}\n\n{}\n", spec.id, spec.name, spec.holds);
        if !spec.rules.is_empty() {
            page += "\n| Rule | Severity | Fires when | Fix | Basis |\n|---|---|---|---|---|\n";
        }
        for rule in spec.rules {
            page += &format!(
                "| `{}` | {} | {} | {} | {} |\n",
                rule.name,
                severity(rule),
                rule.what,
                rule.fix,
                rule.clause
            );
        }
    }
    page
}

fn severity(rule: &Rule) -> &'static str {
    match rule.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

fn checks_of(rule: &Rule) -> String {
    ALL.iter()
        .filter(|spec| spec.rules.contains(&rule))
        .map(|spec| spec.id)
        .collect::<Vec<_>>()
        .join(", ")
}
