//! A check that is played case by case, so that it can share the run's time with others.

use hallmark_client::SessionResult;

use crate::{Concluded, Conclusion, Driver};

/// How such a check begins: with its cases, or with the reason why it has none.
pub enum Begun<'r> {
    Cases(Box<dyn Cases<'r> + 'r>),
    Concluded(Conclusion),
}

/// What a random case has brought.
pub enum Drawn {
    /// A digest of how the server behaved. Time goes to the checks that still see new ones.
    Behaviour(u64),
    /// The check has no use for more.
    Enough,
}

pub trait Cases<'r>: Send {
    /// Goes on with the cases without which it cannot pass, until [`Driver::is_turn_over`].
    /// Returns whether all have been played.
    fn play_fixed(&mut self, driver: &mut Driver<'r>) -> SessionResult<bool>;

    fn play_random(&mut self, _: &mut Driver<'r>) -> SessionResult<Drawn> {
        Ok(Drawn::Enough)
    }

    /// Other checks have had the server since its last case.
    fn resume(&mut self, _: &mut Driver<'r>) -> SessionResult {
        Ok(())
    }

    /// It sends nothing, since the time may have run out.
    fn conclude(self: Box<Self>, driver: &mut Driver<'r>) -> Concluded;
}
