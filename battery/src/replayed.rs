use hallmark_benchkit::{Finding, Severity};

use crate::report;

/// What has become of a card's findings. See [`crate::Certifier::replay`].
#[derive(Clone, Debug, Default)]
pub struct Replayed {
    pub(crate) items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub check: String,
    /// As the card has it.
    pub finding: Finding,
    pub fate: Fate,
}

#[derive(Clone, Debug)]
pub(crate) enum Fate {
    Fixed,
    Recurs(Box<Finding>),
    /// Its check fails under these rules, and may have stopped before it got that far.
    Replaced(String),
    /// For this reason.
    Unknown(String),
}

impl Replayed {
    /// Whether an error has recurred, or a check that had a finding now fails otherwise.
    pub fn is_still_failing(&self) -> bool {
        self.items.iter().any(|item| match &item.fate {
            Fate::Recurs(again) => {
                [&item.finding, again].iter().any(|one| one.severity == Severity::Error)
            }
            other => matches!(other, Fate::Replaced(_)),
        })
    }

    /// Whether every finding could be tried as it was made.
    pub fn is_complete(&self) -> bool {
        !self.items.iter().any(|item| matches!(item.fate, Fate::Unknown(_)))
    }

    /// What `hallmark replay` prints, with colours for a terminal if `colour`.
    pub fn summary(&self, colour: bool) -> String {
        report::replayed(self, colour)
    }
}
