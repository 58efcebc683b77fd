use hallmark_evidence as evidence;

/// Why a card cannot be read, sealed or verified.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum CardError {
    #[error(transparent)]
    Evidence(#[from] evidence::Error),
    #[error("not a scorecard: {0}")]
    NotAScorecard(String),
    #[error("the card is unsealed: nothing shows who wrote it, or that it is unchanged")]
    Unsealed,
    #[error("the card's format is {0:?}, which this version does not read; upgrade Hallmark")]
    NewerFormat(String),
    #[error("the card has no `{0}`")]
    Missing(&'static str),
    #[error("{place}: {cause}")]
    Record { place: String, cause: evidence::Error },
    #[error("{place}: `{member}` does not agree with {basis}")]
    Disagrees { place: String, member: &'static str, basis: &'static str },
    #[error("check {0:?} appears twice")]
    DuplicateCheck(String),
    #[error("the card has no checks")]
    NoChecks,
    #[error("the card would take {0} bytes, which is past the size limit")]
    TooLarge(usize),
}
