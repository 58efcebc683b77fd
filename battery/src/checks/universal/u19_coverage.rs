use hallmark_runner::{CoverageGaps, JobResult};

use crate::checks::prelude::*;

pub const SPEC: CheckSpec = CheckSpec {
    id: "U19",
    name: "coverage",
    revision: 2,
    holds: "Hallmark tested in full every tool that you did not deny, a call of at least one tool succeeded (if there are any), and every planned check ran. Otherwise this check is `untestable`, and says why.",
    rules: &[],
    tags: &[Tag::Seeded, Tag::ReportsCoverage],
    method: Method::Watch { observe: |_, _| None, conclude },
};

fn conclude(driver: &mut Driver, traffic: &Traffic) -> Concluded {
    let run = driver.run;
    let is_reached = |tool: &Tool| traffic.exercised().any(|exercised| exercised.name == tool.name);
    let names = |test: &dyn Fn(&Tool) -> bool| -> Vec<&str> {
        run.tools.iter().filter(|tool| test(tool)).map(|tool| tool.label.as_str()).collect()
    };
    let reached = names(&is_reached);
    let unreached = names(&|tool| tool.access >= Access::Limited && !is_reached(tool));
    let left_out = names(&|tool| tool.access < Access::Limited);
    let mut evidence = format!("{} of {} exercised", reached.len(), count(run.tools.len(), "tool"));
    let groups = [("reached", &reached), ("unreached", &unreached), ("left out", &left_out)];
    for (what, names) in groups.into_iter().filter(|(_, names)| !names.is_empty()) {
        evidence += &format!("; {what}: {}", list(names, 15));
    }
    let untested = CoverageGaps::of_tools(run, traffic.done).reasons;
    if run.options.test.only.is_empty() && !untested.is_empty() {
        evidence += &format!(". {}", untested.join(" "));
    }
    let are_all_listed = run.survey.eras.iter().all(|era| era.lists_its_tools());
    let is_stopped =
        run.reachability().is_partial || traffic.done.iter().any(JobResult::was_stopped);
    let reasons = [
        (!run.options.test.only.is_empty(), "--only narrowed the run"),
        (!are_all_listed, "not every tool could be listed"),
        (traffic.done.iter().any(|done| done.cut_short), "a check was cut short"),
        (is_stopped, "the time budget ran out"),
        (reached.is_empty() && !run.tools.is_empty(), "no tool succeeded"),
        (!untested.is_empty(), "not every tool was tested in full"),
    ];
    match reasons.into_iter().find(|(holds, _)| *holds) {
        Some((_, why)) => untestable(format!("{why}; {evidence}")),
        None => ran(evidence),
    }
}
