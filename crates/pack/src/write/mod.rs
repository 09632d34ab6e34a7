//! Makes packs. Memory doesn't grow with a recording's objects, only with its journal.

mod anchors;
mod blocks;
mod matcher;
mod output;
mod stock;

use crate::container::{HEAD, open_regular};
use crate::index::{self, Base, Index};
use crate::item::Item;
use crate::keys::Recipients;
use crate::name::Name;
use crate::{Error, Opened, Opener};
use matcher::Matcher;
use output::Output;
use recording::folder::{self, Attachment, AttachmentKind, Object, Problem, State, Text, identify};
use recording::process::ContentId;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::thread;
use stock::Stock;

/// A file of this machine to attach.
pub struct Extra {
    /// What it is.
    pub kind: AttachmentKind,
    /// What the pack calls it.
    pub name: Text,
    /// Where it is.
    pub path: PathBuf,
    /// A stored file that it was installed with. Whoever has that can install this too, so it is
    /// left out if a base has that and not this.
    pub comes_with: Option<ContentId>,
}

/// How a pack is made.
pub struct Options<'a> {
    /// The file to make, which must not exist.
    pub output: &'a Path,
    /// What the receiver has.
    pub bases: &'a [PathBuf],
    /// Who can open it. With nobody, all can.
    pub recipients: &'a Recipients,
    /// What is attached, beside what the recording has.
    pub extras: &'a [Extra],
}

/// Hears how many bytes have been packed, and of how many.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// A pack that was made.
pub struct Written {
    /// The length of its file.
    pub length: u64,
    /// The bases that it needs.
    pub bases: Vec<Base>,
}

impl Opener {
    /// Packs `source`.
    pub fn pack(
        &mut self,
        source: &Opened,
        options: &Options,
        progress: Progress,
    ) -> Result<Written, Error> {
        let original = &source.recording;
        if original.state == State::InProgress {
            return Err(Problem::InUse.at(original.folder()).into());
        }
        original.check_lengths()?;
        let mut output = Output::create(options.output, options.recipients)?;
        let bases = options.bases.iter().map(|base| self.shelf(base)).collect::<Result<_, _>>()?;

        let names = original.objects().map(|object| Name::new(original.id(), object));
        let items = names.filter_map(|name| source.shelf.item(name).transpose());
        let (mut items, mut recording) = (items.collect::<Result<Vec<_>, _>>()?, original.clone());
        let extras: Vec<_> = options.extras.iter().map(identified).collect::<Result<_, _>>()?;
        recording.attachments.extend(extras.iter().map(|it| it.0.clone()));
        let wanted = items.iter().chain(extras.iter().map(|it| &it.1));
        let stock = Stock::take(bases, &recording, wanted, options.output)?;

        recording.attachments.truncate(original.attachments.len());
        let mut names: HashSet<_> = items.iter().map(|item| item.name).collect();
        let has = |content| stock.places.contains_key(&Name::of_file(content));
        for ((attachment, item), extra) in extras.into_iter().zip(options.extras) {
            if has(attachment.content) || !extra.comes_with.is_some_and(has) {
                recording.attachments.push(attachment);
                items.extend(names.insert(item.name).then_some(item));
            }
        }
        let matcher = Matcher::new(stock, &items)?;

        let (mut done, total) = (0, items.iter().map(Item::length).sum());
        let mut advance = |length| {
            done += length;
            progress(done, total);
        };
        let objects = thread::scope(|scope| {
            // A folder's files are the only blocks that have no checksums of their own.
            let loose = items.iter().filter(|it| it.path() != original.folder());
            let checked = scope.spawn(|| { loose }.try_for_each(check_file));
            let objects = blocks::write(&items, &matcher, &mut output, &mut advance);
            checked.join().expect("checking doesn't panic").and(objects)
        })?;

        let (bases, needs) = matcher.into_needs();
        let index = Index {
            recording: recording.id(),
            bases: bases.clone(),
            needs,
            objects,
            journal: Vec::new(),
        };
        Ok(Written { length: output.finish(index, recording.journal())?, bases })
    }

    /// Packs `source`, whose journal has been added to. If it is a pack, the new one has the same
    /// blocks and bases.
    pub fn amend(
        &mut self,
        source: &Opened,
        options: &Options,
        progress: Progress,
    ) -> Result<Written, Error> {
        let Some(container) = source.container() else {
            return self.pack(source, options, progress);
        };
        let (mut output, mut offset) =
            (Output::create(options.output, options.recipients)?, HEAD as u64);
        for &block in container.index.objects.iter().flat_map(|it| &it.blocks) {
            output.write(&container.block(offset, block)?)?;
            offset += u64::from(block.stored);
            progress(offset, container.journal);
        }
        let length = output.finish(container.index.clone(), source.recording.journal())?;
        Ok(Written { length, bases: container.index.bases.clone() })
    }
}

fn identified(Extra { kind, name, path, .. }: &Extra) -> folder::Result<(Attachment, Item)> {
    let file = open_regular(path).map_err(folder::Error::reading(path))?;
    let length = file.metadata().map_err(folder::Error::reading(path))?.len();
    index::check_file_length(path, length)?;
    let content = identify(&file).ok_or_else(|| changed(path))?;
    let item = Item::in_file(Name::of_file(content), path.clone(), length);
    Ok((Attachment { kind: *kind, path: name.clone(), content, length }, item))
}

fn check_file(item: &Item) -> folder::Result<()> {
    let (Object::File(content), path) = (item.name.object, item.path()) else { return Ok(()) };
    let file = open_regular(path).map_err(folder::Error::reading(path))?;
    (identify(&file) == Some(content)).then_some(()).ok_or_else(|| changed(path))
}

fn changed(path: &Path) -> folder::Error {
    crate::error::damaged(path, "its content doesn't match its checksum")
}
