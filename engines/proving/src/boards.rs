//! A bench's boards: those that `bench.json` lists, and the files in `boards/`.

use std::fs;
use std::sync::Arc;

use crate::bench::{Subdirectory, is_plain};
use crate::registry::Board;
use crate::{Bench, BoardFile, Code, Refusal};

/// A board, with the file that describes it.
#[derive(Clone)]
pub struct Described {
    pub board: Board,
    pub file: Arc<BoardFile>,
}

impl Bench {
    /// The ids of its boards.
    pub fn board_ids(&self) -> Result<Vec<String>, Refusal> {
        let mut ids: Vec<String> =
            self.registry()?.boards.into_iter().map(|it| it.board_id).collect();
        let files = fs::read_dir(self.subdirectory(Subdirectory::Boards)).into_iter().flatten();
        let mut own: Vec<String> = files
            .filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".toml")?.into()))
            .filter(|id: &String| is_plain(id) && !ids.contains(id))
            .collect();
        own.sort_unstable();
        ids.extend(own);
        Ok(ids)
    }

    /// The file that describes one of them, and why it cannot be started here, if it cannot.
    pub fn survey(&self, id: &str) -> Result<(Arc<BoardFile>, Option<String>), Refusal> {
        let Described { board, file } = self.board(id)?;
        let obstacle = board.adapter.check_ready(&file).err().map(|refusal| refusal.detail);
        Ok((file, obstacle))
    }

    /// A file in `boards/` takes the place of a listed board of the same id.
    pub(crate) fn board(&self, id: &str) -> Result<Described, Refusal> {
        if let Some(outside) = self.outside_board.as_ref().filter(|it| it.board.board_id == id) {
            return Ok(outside.clone());
        }
        let name = format!("{id}.toml");
        let own = if is_plain(&name) { self.find(Subdirectory::Boards, &name)? } else { None };
        if let Some(own) = own {
            let mut file = BoardFile::parse(&own).map_err(|flaw| {
                Subdirectory::Boards.unusable(&name, flaw).under(Code::TargetUnavailable)
            })?;
            file.directory = Some(self.subdirectory(Subdirectory::Boards));
            return Ok(Described { board: Board::of(id, &file), file: Arc::new(file) });
        }
        let listed = self.registry()?.boards.into_iter().find(|board| board.board_id == id);
        let described = listed.and_then(|board| {
            Some(Described { file: Arc::new(BoardFile::shipped(&board.shipped_id())?), board })
        });
        described.ok_or_else(|| {
            let detail = format!("bench.json has no board {id:?}, and boards/ has no file for it");
            Refusal::new(Code::TargetUnavailable, detail)
        })
    }
}
