//! For the fuzz targets: each server on a pair of streams, in place of stdio.

use std::io::{self, Read, Write};

use hallmark_benchkit::{Token, Vendor, Verifier};
use hallmark_proving::Bridge;
use hallmark_span::Span;

use crate::benchkit::{Benches, VendorServer, VerifierServer};
use crate::{fixture, guard, proving, span};

#[expect(clippy::large_enum_variant, reason = "each is moved once")]
pub enum Server {
    Span(Span),
    Vendor(Vendor),
    Verifier(Verifier, Benches, Token),
    Proving(Bridge),
    Fixture(Option<fixture::Vendor>),
}

impl Server {
    pub fn serve(
        self,
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
    ) -> io::Result<()> {
        match self {
            Self::Span(span) => {
                guard::serve(span::Server { span, surface: span::Surface::All }, input, output)
            }
            Self::Vendor(vendor) => guard::serve(VendorServer(vendor), input, output),
            Self::Verifier(verifier, benches, token) => guard::serve(
                VerifierServer { verifier, benches, token, is_open: false },
                input,
                output,
            ),
            Self::Proving(bridge) => proving::serve_on(bridge, input, output),
            Self::Fixture(Some(vendor)) => guard::serve(vendor, input, output),
            Self::Fixture(None) => fixture::serve_on(None, input, output),
        }
    }
}
