//! The packets that only lldb sends.

use super::{Reply, Server, malformed, number, thread_id};
use crate::Error;

impl Server<'_, '_> {
    pub(super) fn answer_lldb(&mut self, name: &str, rest: &str) -> Reply {
        if let Some(id) = name.strip_prefix("qThreadStopInfo") {
            return match thread_id(id)?.ok_or_else(malformed)? {
                thread if thread == self.target.stop.thread => self.stop_reply(self.target.stop),
                thread => Ok(format!("T00thread:{};", self.id(thread)).into()),
            };
        }
        let reply = match name {
            "qHostInfo" | "qProcessInfo" => {
                self.dialect.is_lldb = true;
                let (pid, triple) = (self.target.pid(), hex::encode("x86_64-unknown-linux-gnu"));
                format!(
                    "pid:{pid:x};triple:{triple};ptrsize:8;endian:little;ostype:linux;\
                     watchpoint_exceptions_received:after;"
                )
            }
            "qShlibInfoAddr" => format!("{:x}", self.target.loader_slot().ok_or_else(malformed)?),
            "qMemoryRegionInfo" if rest.is_empty() => "OK".into(),
            "qMemoryRegionInfo" => self.region(number(rest)?)?,
            _ => String::new(),
        };
        Ok(reply.into())
    }

    /// The mapping that holds `address`, or the gap from there to the next.
    fn region(&mut self, address: u64) -> Result<String, Error> {
        let next = self.target.view().mappings()?.into_iter().find(|it| address < it.range.end);
        let end = next.as_ref().map_or(u64::MAX, |it| it.range.start);
        let Some(mapping) = next.filter(|it| it.range.contains(&address)) else {
            return Ok(format!("start:{address:x};size:{:x};", end - address));
        };
        let name = mapping.content.and_then(|(content, _)| self.target.sysroot.name_of(content));
        Ok(format!(
            "start:{:x};size:{:x};permissions:{};name:{};",
            mapping.range.start,
            mapping.range.end - mapping.range.start,
            super::files::letters(mapping.protection).replace('-', ""),
            hex::encode(name.unwrap_or_default())
        ))
    }
}
