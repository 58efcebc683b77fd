//! The laws of state and of reading.

use crate::checks::prelude::*;

pub const WRITE_NOT_READ_BACK: Rule = Rule {
    name: "write-not-read-back",
    clause: "Hallmark: what is written is read back, or is refused",
    what: "A write succeeds, and a read shows another value: garbled text, a rounded id, or a default in place of zero or false. It is a warning where that may be intended, as when the server escapes, cuts or clamps a value, unless the tool says that it keeps the value exactly.",
    fix: "Store and return the value as it came, or refuse it. Use UTF-8 throughout, and keep large ids as strings. Apply a default only to a missing value: use `??` in JavaScript, and `is None` in Python.",
    ..Rule::ERROR
};
pub const UPDATE_NOT_APPLIED: Rule = Rule {
    name: "update-not-applied",
    clause: "Hallmark: an update changes what it names",
    what: "An update succeeds, and a read shows the old value, or a garbled one. It is a warning for an empty text or list, which may stand for none, and outside the sandbox, where a store may lag.",
    fix: "Write each field that the call has, also when it is zero, false or empty, and drop any cached copy. In JavaScript, give `replace` a function, since it reads `$&` in a string.",
    ..Rule::ERROR
};
pub const UPDATE_LOSES_FIELDS: Rule = Rule {
    name: "update-loses-fields",
    clause: "Hallmark: an update keeps what it does not name",
    what: "After an update of one field, another field has lost its value. It is an error if the tool says that it keeps the other fields, and is not reported if the tool says that it replaces the whole item.",
    fix: "Change only the fields that the call has, or say that the tool replaces all of them.",
    ..Rule::WARNING
};
pub const EXISTING_OVERWRITTEN: Rule = Rule {
    name: "existing-overwritten",
    clause: "Hallmark: a promised refusal is given",
    what: "A tool says that it fails if a name is taken, but it succeeds, and the item that had the name is lost.",
    fix: "Check whether the name is taken, and refuse it if so. `fs.rename` and `os.rename` replace an existing file silently.",
    ..Rule::ERROR
};
pub const DELETED_STILL_THERE: Rule = Rule {
    name: "deleted-still-there",
    clause: "Hallmark: what is deleted is gone",
    what: "A deletion succeeds, and a read shows the item just as before. It is an error if no read shows any change, or if the tool says that it deletes permanently. If the tool's description mentions a trash or the like, it is a warning, and is reported only if no read shows any change.",
    fix: "Remove the item from the store and from every index, and commit. If the tool only archives it, say so in the description, and mark the item when it is read.",
    ..Rule::ERROR
};
pub const NOTHING_DELETED: Rule = Rule {
    name: "nothing-deleted",
    clause: "Hallmark: a deletion of nothing does not claim otherwise",
    what: "Deleting an item that is already gone gets the same answer as a real deletion, so a model that has the wrong id never finds out.",
    fix: "Say that nothing was found, or how many items were deleted.",
    ..Rule::WARNING
};
pub const DUPLICATE_IN_ONE_WRITE: Rule = Rule {
    name: "duplicate-in-one-write",
    clause: "Hallmark: one write does not make what two would refuse",
    what: "A tool drops a duplicate that comes in a second call, but stores it when one call lists the same item twice.",
    fix: "Compare each item with the earlier ones of the same call, as well as with those that are stored.",
    ..Rule::WARNING
};
pub const STORED_TEXT_NOT_FOUND: Rule = Rule {
    name: "stored-text-not-found",
    clause: "Hallmark: a stored phrase can be found",
    what: "A search finds a plain word, and not a stored phrase with punctuation or an accent in it. It is an error if the tool says that it looks for a substring.",
    fix: "Escape the query, and normalise it as the stored text is normalised.",
    ..Rule::WARNING
};
pub const SEARCH_TAKES_WILDCARDS: Rule = Rule {
    name: "search-takes-wildcards",
    clause: "Hallmark: a query is text",
    what: "A search treats `%` or `.` in the query as a wildcard, and its description does not say so.",
    fix: "Escape the query for `LIKE` or for the regular expression, or describe its syntax.",
    ..Rule::WARNING
};
pub const LIMIT_IGNORED: Rule = Rule {
    name: "limit-ignored",
    clause: "Hallmark: a limit bounds the rows",
    what: "A read returns more rows than its limit.",
    fix: "Apply the limit. If it has a minimum, put that in the schema or the description.",
    ..Rule::ERROR
};
pub const PAGING_LOSES_ROWS: Rule = Rule {
    name: "paging-loses-rows",
    clause: "Hallmark: the rows are the same at any page size",
    what: "Reading page after page skips or repeats rows, or a limit leaves fewer rows than it allows. For a search, which may be ranked, it is a warning.",
    fix: "Start each page right after the last row that the previous page returned. Apply filters before the limit.",
    ..Rule::ERROR
};
pub const WRONG_TOTAL: Rule = Rule {
    name: "wrong-total",
    clause: "Hallmark: a total counts the rows",
    what: "An answer gives a total that differs from the number of rows in its pages.",
    fix: "Count the rows that match the filter, before they are cut into pages.",
    ..Rule::WARNING
};
pub const FILTER_IGNORED: Rule = Rule {
    name: "filter-ignored",
    clause: "Hallmark: a filter filters",
    what: "A read with a filter returns the same rows as without it, though they do not all match, or returns fewer rows than match. It is an error if the parameter is described as a filter.",
    fix: "Apply the filter to the query, also when its value is zero or false.",
    ..Rule::WARNING
};

pub const WRITE_CHANGED: Rule = WRITE_NOT_READ_BACK.as_warning();
pub const EMPTY_UPDATE_IGNORED: Rule = UPDATE_NOT_APPLIED.as_warning();
pub const PROMISED_FIELDS_LOST: Rule = UPDATE_LOSES_FIELDS.as_error();
pub const DELETED_STILL_READ: Rule = DELETED_STILL_THERE.as_warning();
pub const SUBSTRING_NOT_FOUND: Rule = STORED_TEXT_NOT_FOUND.as_error();
pub const SEARCH_PAGES_DIFFER: Rule = PAGING_LOSES_ROWS.as_warning();
pub const PROMISED_FILTER_IGNORED: Rule = FILTER_IGNORED.as_error();
