//! Knows the strings and vectors of Rust's and GCC's standard libraries.

use crate::Value;
use crate::code::Code;
use crate::types::{Kind, Member, Type};
use protocol::program::Binary;
use std::rc::Rc;

/// Elements that lie side by side somewhere else.
pub struct Sequence {
    pub element: Rc<Type>,
    /// The offset of the pointer to them.
    pub start: u64,
    pub extent: Extent,
    pub is_text: bool,
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// The offset of their number.
    Count(u64),
    /// Those of the pointers to their end, and to that of their room.
    End(u64, u64),
}

impl Sequence {
    pub fn of(ty: &Type) -> Option<Self> {
        let (record, is) = (ty.record()?, |prefix: &str| ty.proper.starts_with(prefix));
        let named = |name: &str| ty.search(|it| it.name == name, |_| true);
        let counted = |start: Member, count: &str, is_text| {
            let extent = Extent::Count(named(count)?.offset);
            Some(Self { element: start.ty.target()?, start: start.offset, extent, is_text })
        };
        let any_pointer = || ty.search(|it| matches!(it.ty.kind, Kind::Pointer { .. }), |_| true);
        if ty.is_rust && record.members.first().is_some_and(|it| it.name == "data_ptr") {
            let is_text = ty.proper.ends_with(" str") || is("&str") || is("alloc::boxed::Box<str");
            counted(named("data_ptr")?, "length", is_text)
        } else if ty.proper == "alloc::string::String" {
            counted(any_pointer()?, "len", true)
        } else if is("alloc::vec::Vec<") && ty.proper.ends_with('>') {
            Some(Self {
                element: record.parameter.as_ref()?.get(),
                ..counted(any_pointer()?, "len", false)?
            })
        } else if is("std::__cxx11::basic_string<char,") && ty.proper.ends_with('>') {
            counted(named("_M_p")?, "_M_string_length", true)
        } else if is("std::basic_string_view<char,") {
            counted(named("_M_str")?, "_M_len", true)
        } else if is("std::vector<") && !is("std::vector<bool,") && ty.proper.ends_with('>') {
            let extent =
                Extent::End(named("_M_finish")?.offset, named("_M_end_of_storage")?.offset);
            let start = named("_M_start")?;
            Some(Self { element: start.ty.target()?, start: start.offset, extent, is_text: false })
        } else {
            None
        }
    }

    /// How many elements `value` has.
    pub fn length(&self, value: &Value) -> Option<Code> {
        Some(match self.extent {
            Extent::Count(offset) => value.word(offset, 8)?,
            Extent::End(end, _) => {
                let bytes = value.word(end, 8)?.with(Binary::Subtract, value.word(self.start, 8)?);
                bytes.by(Binary::Divide, self.element.size.max(1))
            }
        })
    }
}
