//! The laws of data and of syntax, against wikis that are right and that are wrong.

use crate::bench::{Bench, Ran, words};
use crate::wiki;

pub const TESTS: &[(&str, fn())] = &[
    ("a_plain_wiki_draws_nothing", || assert_eq!(found("plain").0, [""; 0])),
    ("a_soft_delete_draws_nothing", || assert_eq!(found("deletes-softly").0, [""; 0])),
    ("a_ranked_search_draws_nothing", || assert_eq!(found("ranks").0, [""; 0])),
    ("normalised_text_draws_no_error", normalised_text),
    ("a_replacement_pattern_is_found", || {
        is_found("reads-a-replacement-as-a-pattern", "update-not-applied")
    }),
    ("a_letter_cut_at_a_buffers_edge_is_found", || {
        is_found("decodes-each-chunk", "write-not-read-back")
    }),
    ("a_filter_after_the_cut_is_found", || is_found("filters-after-the-cut", "paging-loses-rows")),
    ("a_move_over_a_page_is_found", || is_found("moves-over-a-page", "existing-overwritten")),
    ("a_path_that_leaves_and_shows_no_content_is_found", || {
        is_found("measures-any-file", "path-traversal")
    }),
    ("a_refusal_in_prose_is_no_traversal", || assert_eq!(found("refuses-in-prose").0, [""; 0])),
    ("a_hidden_finding_is_caught_by_a_spot_check", a_spot_check),
];

fn server(manner: &str) -> [String; 3] {
    [std::env::current_exe().unwrap().to_str().unwrap(), wiki::SERVE, manner].map(str::to_owned)
}

/// Each finding as "severity rule".
fn found(manner: &str) -> (Vec<String>, Ran) {
    let server = server(manner);
    let ran = Bench::new()
        .certify(&words("--only U22 --only U23"), &server.each_ref().map(String::as_str));
    let evidence = ran.check("U22")["evidence"].as_str().unwrap();
    assert!(evidence.contains("what write_page makes is read by read_page"), "{evidence}");
    let told = ran
        .findings()
        .into_iter()
        .map(|own| format!("{} {}", own["severity"], own["rule"]).replace('"', ""));
    (told.collect(), ran)
}

fn is_found(manner: &str, rule: &str) {
    let (found, ran) = found(manner);
    assert_eq!(found, [format!("error {rule}")], "{}", ran.stdout);
}

fn normalised_text() {
    let (found, ran) = found("normalises");
    assert!(found.iter().all(|own| own == "warning write-not-read-back"), "{}", ran.stdout);
}

fn a_spot_check() {
    let (bench, run) = (Bench::new(), crate::sequences::run);
    run(&bench, "certify --out card.json --seed 1 --only U22", &server("plain")).exits(3);
    let spotcheck = "spotcheck card.json --out receipt.json";
    run(&bench, spotcheck, &server("plain")).exits(0).says("VERIFIED_SAMPLE");
    run(&bench, spotcheck, &server("moves-over-a-page")).exits(1).says("DIVERGENT").says("U22");
}
