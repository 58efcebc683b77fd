use crate::checks::{Conclusion, Method, Spec};

pub const SPEC: Spec = Spec {
    id: "U7",
    name: "audit completeness",
    revision: 1,
    holds: "A server that keeps Hallmark journals records every change and refusal in them. It is `na` for a server that is given by its command.",
    rules: &[],
    seeded: false,
    method: Method::Server(|_| {
        Ok(Conclusion::NotApplicable(
            "the run was given no journal of the server's to audit".into(),
        ))
    }),
};
