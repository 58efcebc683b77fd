//! For the fuzz targets: what reads an artifact, and what reads an emulator.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

use hallmark_evidence::Digest;

use crate::adapter::exceptions::Log;
use crate::adapter::gdb::{Gdb, checksum};
use crate::adapter::qmp::Qmp;
use crate::adapter::stream::Sink;
use crate::image::Image;
use crate::limits::{ARTIFACT_BYTES, SEGMENTS};
use crate::{Address, BoardFile, Class, Range, SHIPPED_BOARDS};

/// A socket takes this much without a reader.
const BUFFERED: usize = 32 << 10;

static BOARDS: LazyLock<Vec<BoardFile>> =
    LazyLock::new(|| SHIPPED_BOARDS.iter().filter_map(|(id, _)| BoardFile::shipped(id)).collect());

/// Whether any board would load it.
pub fn load(file: &[u8]) -> bool {
    let mut is_loaded = false;
    for (class, board) in
        BOARDS.iter().flat_map(|board| [(Class::Elf, board), (Class::BootImage, board)])
    {
        let Ok(Some(image)) = Image::of(file, class, board) else { continue };
        image.program(Digest::ZERO, board).symbols.at(image.entry.0);
        let Image { segments, entry, .. } = image;
        let wide = |range: Range| {
            (u128::from(range.start.0), u128::from(range.start.0) + u128::from(range.length))
        };
        let mut places: Vec<_> = segments.iter().map(|segment| wide(segment.range)).collect();
        places.sort_unstable();
        let are_apart = places.array_windows().all(|[low, high]| low.1 <= high.0);
        assert!(places.len() <= SEGMENTS && are_apart, "{places:x?}");
        let total: u128 = places.iter().map(|(start, end)| end - start).sum();
        assert!(total <= ARTIFACT_BYTES.into());
        for (start, end) in places {
            let memory = board.memory.regions().filter(|region| region.kind.is_memory());
            let mut memory = memory.map(|region| wide(region.range()));
            assert!(memory.any(|(low, high)| low <= start && end <= high), "{start:x} to {end:x}");
        }
        assert!(segments.iter().all(|segment| segment.bytes.len() as u64 <= segment.range.length));
        let code = segments.iter().filter(|it| it.is_code).map(|segment| wide(segment.filled()));
        let mut instructions = code.map(|(start, end)| {
            start..end.saturating_sub(u128::from(board.architecture.alignment()) - 1)
        });
        assert!(instructions.any(|range| range.contains(&entry.0.into())), "{entry}");
        is_loaded |= class == Class::Elf;
    }
    is_loaded
}

/// Our end, and that of a peer which has said this and will say no more.
fn peer(said: &[u8]) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, mut theirs) = UnixStream::pair()?;
    theirs.write_all(said.get(..BUFFERED).unwrap_or(said))?;
    theirs.shutdown(Shutdown::Write).map(|()| (ours, theirs))
}

fn packet(data: &[u8]) -> Vec<u8> {
    [b"+$", data, b"#", checksum(data).as_bytes()].concat()
}

/// Each line is a packet of a debug stub's, or after a `!` its very bytes. The first line's bytes
/// choose the commands. Returns whether each of them succeeded.
pub fn debug(input: &[u8]) -> io::Result<bool> {
    let mut lines = input.split(|byte| *byte == b'\n');
    let commands = lines.next().unwrap_or_default();
    let said =
        lines.flat_map(|line| line.strip_prefix(b"!").map_or_else(|| packet(line), Vec::from));
    let (ours, _stub) = peer(&Vec::from_iter(said))?;
    let all = Gdb::over(ours).and_then(|mut gdb| {
        commands.iter().take(16).try_for_each(|command| {
            match (command % 8, usize::from(command / 8)) {
                (0 | 1, length) => gdb
                    .read(Range::new(0, length as u64))
                    .map(|read| assert_eq!(read.len(), length)),
                (2, length) => gdb.write(Address(0), &vec![0; length]),
                (3, 0) => gdb.set_register(0, &[0; 8]),
                (3, 1) => gdb.registers().map(drop),
                (3, _) => gdb.description("target.xml").map(drop),
                (4, _) => gdb.run(),
                (5, _) => {
                    gdb.halt().map(|reply| assert!(matches!(reply.first(), Some(b'S' | b'T'))))
                }
                _ => gdb.monitor("help").map(drop),
            }
        })
    });

    // Any bytes come back as they were, with their runs and escapes undone.
    let memory = input.get(..1_000).unwrap_or(input);
    let mut spelt = Vec::new();
    for run in hex::encode(memory).as_bytes().chunk_by(u8::eq).flat_map(|run| run.chunks(90)) {
        match run {
            // The counts that would be `#` and `$` may not be used.
            [digit, rest @ ..] if rest.len() > 7 => {
                spelt.extend([*digit, b'*', rest.len() as u8 + 29])
            }
            short => spelt.extend(short.iter().flat_map(|digit| [b'}', digit ^ 0x20])),
        }
    }
    let (ours, _stub) = peer(&[packet(b"l"), packet(&spelt)].concat())?;
    assert_eq!(Gdb::over(ours)?.read(Range::of(0, memory))?, memory);

    let mut log = Log::default();
    log.take_in(input);
    assert!(log.words.len() < 4 << 10);

    let (ours, _monitor) = peer(input)?;
    Ok(Qmp::over(ours).and_then(|mut qmp| qmp.reset()).is_ok() || all.is_ok())
}
