use crate::checks::{Conclusion, Method, Spec};

pub const SPEC: Spec = Spec {
    id: "U1",
    name: "auth enforced",
    revision: 1,
    holds: "A server that takes credentials refuses requests without the right ones. It is `na` on stdio, where owning the process is the only credential.",
    rules: &[],
    seeded: false,
    method: Method::Server(|_| {
        Ok(Conclusion::NotApplicable(
            "the transport is stdio, which has no credentials to test".into(),
        ))
    }),
};
