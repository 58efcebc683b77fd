//! The three ways in which a check ends, each with its evidence or its reason.

use hallmark_runner::{Concluded, Conclusion};

pub fn ran(evidence: impl Into<String>) -> Concluded {
    Ok(Conclusion::Ran(evidence.into()))
}

pub fn not_applicable(why: impl Into<String>) -> Concluded {
    Ok(Conclusion::NotApplicable(why.into()))
}

pub fn untestable(why: impl Into<String>) -> Concluded {
    Ok(Conclusion::Untestable(why.into()))
}
