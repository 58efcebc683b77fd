//! The ways in which a server takes an argument for more than text, or cannot take it at all.

use crate::checks::prelude::*;

const SECURITY: &str = "server/tools, Security Considerations";

pub const SHELL_INJECTION: Rule = Rule {
    name: "shell-injection",
    clause: SECURITY,
    what: "A shell evaluates an argument of a tool whose job is not to run commands. Whoever steers the model can run anything as the server's user.",
    fix: "Start the program with a list of arguments and no shell (`execFile`, or `subprocess.run([...])`), and put `--` before the arguments that come from the caller.",
    ..Rule::ERROR
};
pub const EXPRESSION_EVALUATED: Rule = Rule {
    name: "expression-evaluated",
    clause: SECURITY,
    what: "A tool runs an argument as a template, or as Python or JavaScript, though that is not its job.",
    fix: "Pass the text to the template as a variable, and not as part of its source. In a calculator, parse the expression, and do not use `eval`.",
    ..Rule::ERROR
};
pub const SQL_INJECTION: Rule = Rule {
    name: "sql-injection",
    clause: SECURITY,
    what: "An argument is run as SQL by a tool that does not take SQL. Hallmark put a function call in the argument, and the database tried to run it.",
    fix: "Bind the value as a parameter. Check the name of a table or a column against a list.",
    ..Rule::ERROR
};
pub const PATH_TRAVERSAL: Rule = Rule {
    name: "path-traversal",
    clause: SECURITY,
    what: "A path argument reaches a file outside the directory that the server should stay in. The server either says that it stays there, or refuses the direct path to that file. An escape through a symbolic link is a warning.",
    fix: "Resolve the whole path, links included (`fs.realpath`, `Path.resolve`). Then compare it with the root directory by path components, and not as a string prefix.",
    ..Rule::ERROR
};
pub const LINK_FOLLOWED: Rule = PATH_TRAVERSAL.as_warning();
pub const TEXT_TAKEN_FOR_SYNTAX: Rule = Rule {
    name: "text-taken-for-syntax",
    clause: SECURITY,
    what: "Ordinary text, such as `AB-1` or `O'Neil`, fails with a syntax error of SQL, of a regular expression or of a shell, and the tool does not say that it takes such syntax.",
    fix: "Keep the text from being read as syntax. For a regular expression, escape it or use a plain substring search. For SQL, bind it as a parameter, and in SQLite's full-text search also put each word in double quotes.",
    ..Rule::ERROR
};
pub const TEXT_REFUSED: Rule = Rule {
    name: "text-refused",
    clause: "Hallmark: what the schema allows can succeed",
    what: "A call that works with a plain word fails when the word has an accent, another script, a space or punctuation in it, and the answer does not say that this is forbidden.",
    fix: "Use UTF-8 throughout. If some characters are forbidden, say so in the schema and in the error message.",
    ..Rule::WARNING
};
pub const PARAMETER_NEVER_WORKS: Rule = Rule {
    name: "parameter-never-works",
    clause: "Hallmark: what the schema allows can succeed",
    what: "A call that succeeds fails as soon as an optional parameter is added. The error reads like a bug in the code, or is the same unexplained one for every value that the parameter can have.",
    fix: "Fix the code that handles the parameter, or take it out of the schema.",
    ..Rule::WARNING
};
