//! The mark of each place where a test can plant a fault.

/// Wrong code that runs only while a test has switched its fault on. Without the feature
/// `_faults`, as in every release, the first form is `false` and the others are nothing.
///
/// - `fault!(Name)` says whether the fault is on.
/// - `fault!(Name => let value = wrong);` replaces a variable.
/// - `fault!(Name => wrong);` runs a statement.
///
/// `if condition` may follow the name.
#[cfg(feature = "_faults")]
#[doc(hidden)]
#[macro_export]
macro_rules! fault {
    ($name:ident $(if $when:expr)?) => { $crate::faults::Fault::$name.is_on() $(&& $when)? };
    ($name:ident $(if $when:expr)? => let $value:ident = $wrong:expr) => {
        let $value = if $crate::fault!($name $(if $when)?) { $wrong } else { $value };
    };
    ($name:ident $(if $when:expr)? => $wrong:expr) => {
        if $crate::fault!($name $(if $when)?) { $wrong; }
    };
}

#[cfg(not(feature = "_faults"))]
#[doc(hidden)]
#[macro_export]
macro_rules! fault {
    ($name:ident $(if $when:expr)?) => {
        false
    };
    ($name:ident $($wrong:tt)+) => {};
}
