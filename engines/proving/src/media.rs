//! A board's boot media, which outlast its power, and the captures of what they held.

use std::fs::{self, File};

use hallmark_evidence::{Digest, fault};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::bench::Subdirectory;
use crate::boards::Described;
use crate::limits::ARTIFACT_BYTES;
use crate::records::Content;
use crate::registry::Board;
use crate::{Bench, Code, Refusal};

/// What a board can boot from.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Media {
    /// The SD card.
    Sd,
    /// The serial flash.
    Qspi,
}

/// A medium with an image on it.
pub struct Medium {
    pub content: Content,
    pub image: Vec<u8>,
}

/// The sole right to change any medium, across processes.
pub struct MediumLock<'a> {
    bench: &'a Bench,
    media: Media,
    name: String,
    _turn: File,
}

impl Media {
    pub(crate) fn check_room(self, image: &[u8]) -> Result<(), Refusal> {
        let room = match self {
            Self::Sd => ARTIFACT_BYTES,
            // What the loader's three-byte addresses reach.
            Self::Qspi => 16 << 20,
        };
        Code::LimitExceeded.unless(image.len() as u64 <= room, || {
            format!("the image has {} bytes, and {self} holds {room}", image.len())
        })
    }

    fn file(self, board: &Board) -> String {
        format!("{}.{self}", board.board_id)
    }

    pub(crate) fn holding(self, image: &[u8]) -> Content {
        Content { media: self, sha256: Digest::of_bytes(image), size_bytes: image.len() as u64 }
    }
}

impl Bench {
    /// The first of the board's media that is not blank.
    pub(crate) fn boot_medium(
        &self,
        Described { board, file }: &Described,
    ) -> Result<Option<Medium>, Refusal> {
        for media in &file.media {
            let image = self.find(Subdirectory::Media, &media.file(board))?.unwrap_or_default();
            if !image.is_empty() {
                media.check_room(&image)?;
                return Ok(Some(Medium { content: media.holding(&image), image }));
            }
        }
        Ok(None)
    }

    pub(crate) fn drive(
        &self,
        Described { board, file }: &Described,
        media: Media,
    ) -> Result<MediumLock<'_>, Refusal> {
        Code::TargetUnavailable.unless(file.media.contains(&media), || {
            let own = serde_json::json!(file.media);
            format!("{} has no {media}; its media are {own}", board.board_id)
        })?;
        let subdirectory = self.subdirectory(Subdirectory::Media);
        let turn = fs::create_dir_all(&subdirectory)
            .and_then(|()| File::open(&subdirectory))
            .and_then(|directory| directory.lock().map(|()| directory))
            .map_err(|cause| {
                Subdirectory::Media.unusable("", cause).under(Code::PrewriteCaptureFailed)
            })?;
        Ok(MediumLock { bench: self, media, name: media.file(board), _turn: turn })
    }

    /// The image whose digest this is.
    pub(crate) fn capture(&self, sha256: Digest) -> Result<Vec<u8>, Refusal> {
        let image = self.read(Subdirectory::Captures, &sha256.to_string())?;
        Code::PrewriteCaptureFailed.unless(Digest::of_bytes(&image) == sha256, || {
            format!(
                "captures/{sha256} is damaged, and a capture is never overwritten; move it away"
            )
        })?;
        Ok(image)
    }
}

impl MediumLock<'_> {
    /// Keeps what is on the medium under its digest, and reads that back.
    pub fn capture(&self) -> Result<Content, Refusal> {
        let taken = || {
            let is_there = self.bench.is_marked(Subdirectory::Media, &self.name);
            let old = if is_there {
                self.bench.read(Subdirectory::Media, &self.name)?
            } else {
                Vec::new()
            };
            let content = self.media.holding(&old);
            let name = content.sha256.to_string();
            if !self.bench.is_marked(Subdirectory::Captures, &name) || fault!(OverwritesACapture) {
                self.bench.put(Subdirectory::Captures, &name, &old)?;
            }
            drop(old);
            self.bench.capture(content.sha256).map(|_| content)
        };
        taken().map_err(|refusal: Refusal| refusal.under(Code::PrewriteCaptureFailed))
    }

    /// Replaces the image in one step, and reads it back.
    pub fn write(&self, image: &[u8]) -> Result<(), Refusal> {
        self.bench.put(Subdirectory::Media, &self.name, image)?;
        let differs =
            || "the medium does not read back as it was written; the owner can restore the capture";
        Code::TargetUnavailable
            .unless(self.bench.read(Subdirectory::Media, &self.name)? == image, differs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sd_has_room_for_256_mib_and_qspi_for_16() {
        // Zeros that are never read take no memory.
        let zeros = vec![0; (256 << 20) + 1];
        for (media, room) in [(Media::Sd, 256 << 20), (Media::Qspi, 16 << 20)] {
            assert!(media.check_room(&zeros[..room]).is_ok(), "{media}");
            assert_eq!(media.check_room(&zeros[..room + 1]).unwrap_err().code, Code::LimitExceeded);
        }
    }
}
