//! Tells the debugger the libraries, by their paths in the sysroot.
//!
//! A gdb that was built without XML walks the loader's list by itself, and would open a relative
//! path on this machine, where the file may have been rebuilt. So in what that gdb reads of the
//! list, each name is at an address that no program has, and there it finds our path.

use super::objects::attribute;
use super::{Reply, Server};
use crate::Error;
use crate::target::Library;
use std::fmt::Write;

/// Where those names are: among the addresses that the format keeps for the engine.
const NAMES: u64 = 0x5580_0000_0000;
const NAME_SIZE: u16 = 8192;
/// The offset of the pointer to the list in `r_debug`, and of that to the name in an entry.
const LIST: u64 = 8;
const NAME: usize = 8;
/// How much of an entry gdb reads at once.
const ENTRY: u64 = 40;

impl Server<'_, '_> {
    pub(super) fn library_list(&mut self) -> Result<String, Error> {
        let (main, libraries) = self.target.libraries()?;
        let main = main.map(|map| format!(" main-lm=\"{map:#x}\"")).unwrap_or_default();
        let mut xml = format!("<library-list-svr4 version=\"1.0\"{main}>");
        for Library { name, map, bias, dynamic, namespace } in libraries {
            let _ = write!(
                xml,
                "<library name=\"{}\" lm=\"{map:#x}\" l_addr=\"{bias:#x}\" l_ld=\"{dynamic:#x}\" \
                 lmid=\"{namespace:#x}\"/>",
                attribute(&name)
            );
        }
        Ok(xml + "</library-list-svr4>")
    }

    /// The memory at `address`, as the debugger is to see it.
    pub(super) fn read(&mut self, address: u64, length: u64) -> Reply {
        let mut bytes = self.target.view().read(address, length)?;
        if self.dialect.has_xml {
            return Ok(bytes);
        }
        if length == 8
            && self.target.loader_state().is_some_and(|head| head.wrapping_add(LIST) == address)
        {
            self.libraries = self.target.libraries()?.1;
        }
        for (library, name) in self.libraries.iter().zip((NAMES..).step_by(NAME_SIZE.into())) {
            if (address, bytes.len() as u64) == (library.map, ENTRY) {
                bytes[NAME..][..8].copy_from_slice(&name.to_le_bytes());
            } else if (name..name + u64::from(NAME_SIZE)).contains(&address) {
                let text = library.name.as_bytes();
                let byte = |at: u64| usize::try_from(at - name).ok().and_then(|at| text.get(at));
                bytes =
                    (address..address + length).map(|at| byte(at).copied().unwrap_or(0)).collect();
            }
        }
        Ok(bytes)
    }
}
