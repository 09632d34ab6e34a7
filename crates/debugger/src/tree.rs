//! Makes places in a folder of ours for paths that a recording gives, which may be hostile.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

/// How many parts a path can have.
const MAX_DEPTH: usize = 64;

/// Makes the folders on the way to `path`, taken from `root` even if it is absolute, and returns
/// its place, which is free. The way passes no link and never leaves `root`.
///
/// A folder that `..` leaves again is made too, so that `path` itself leads to the place.
pub fn make_way(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let refuse = |reason: &str| Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
    let mut folders = path.components();
    let Some(Component::Normal(name)) = folders.next_back() else {
        return refuse("a path names no file");
    };
    if folders.clone().count() >= MAX_DEPTH {
        return refuse("a path is too deep");
    }
    fs::create_dir_all(root)?;
    let mut place = root.to_owned();
    for part in folders {
        match part {
            Component::ParentDir if place == root => return refuse("a path leads outside"),
            Component::ParentDir => drop(place.pop()),
            Component::Normal(name) => {
                place.push(name);
                if !fs::symlink_metadata(&place).is_ok_and(|it| it.is_dir()) {
                    fs::create_dir(&place)?;
                }
            }
            _ => {}
        }
    }
    place.push(name);
    match fs::symlink_metadata(&place) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(place),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn no_path_leads_out_of_the_root_or_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (root, outside) = (folder.path().join("root"), folder.path().join("outside"));
        fs::create_dir(&outside).unwrap();
        let way = |path: &str| make_way(&root, path.as_ref());
        assert_eq!(way("/a/b/../c").unwrap(), root.join("a/c"));
        assert!(root.join("a/b").is_dir());
        symlink(&outside, way("link").unwrap()).unwrap();
        symlink(outside.join("new"), way("dangling").unwrap()).unwrap();
        let deep = "a/".repeat(MAX_DEPTH + 1);
        for path in
            ["link/x", "link/d/x", "dangling", "../x", "/a/../../outside/x", "a/..", "", "a", &deep]
        {
            assert!(way(path).is_err(), "{path}");
        }
        assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    }
}
