//! The programs under `tests/programs`, and how they are built.
//!
//! A program's opening comment may hold these directives, one a line:
//!
//! | Directive | Meaning |
//! |---|---|
//! | `link: MODE…` | `pie` (the default), `non-pie`, `static`, `static-pie`, `shared`, `bare` or `i386` |
//! | `status: N` | Its status as a shell reports it, if not 0 |
//! | `varies` | Its output differs from run to run |
//! | `libraries: NAME…` | Fixtures to put beside it |

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Holds the programs that other programs or tests drive, and that are no test by themselves.
const FIXTURES: &str = "fixtures";

/// A source file and its directives.
#[derive(Clone)]
pub struct Program {
    pub source: PathBuf,
    pub links: Vec<String>,
    pub status: i32,
    pub varies: bool,
    pub libraries: Vec<String>,
}

impl Program {
    /// Every program that is a test by itself.
    pub fn all() -> Vec<Self> {
        files_under(&root())
            .into_iter()
            .filter(|path| !is_header(path) && !path.starts_with(root().join(FIXTURES)))
            .map(Self::read)
            .collect()
    }

    pub fn fixture(name: &str) -> Self {
        Self::read(root().join(FIXTURES).join(name).with_extension("c"))
    }

    fn read(source: PathBuf) -> Self {
        let text = fs::read_to_string(&source).unwrap();
        let header: Vec<&str> = text
            .lines()
            .filter(|line| !line.starts_with("#!"))
            .map_while(|line| line.strip_prefix("// ").or(line.strip_prefix("# ")))
            .collect();
        let directive = |key| header.iter().find_map(|line| line.strip_prefix(key));
        let words = |text: &str| text.split_whitespace().map(String::from).collect();
        Self {
            links: words(directive("link: ").unwrap_or("pie")),
            status: directive("status: ").map_or(0, |status| status.parse().unwrap()),
            varies: header.contains(&"varies"),
            libraries: words(directive("libraries: ").unwrap_or("")),
            source,
        }
    }

    pub fn name(&self) -> &str {
        self.source.file_stem().unwrap().to_str().unwrap()
    }

    /// Returns the executable, which is built only if its sources or its command have changed.
    pub fn build(&self, link: &str) -> PathBuf {
        let Some(mut compiler) = self.compiler(link) else { return self.source.clone() };
        let mut hasher = DefaultHasher::new();
        format!("{compiler:?}").hash(&mut hasher);
        for input in files_under(&root()) {
            if input == self.source || is_header(&input) {
                fs::read(input).unwrap().hash(&mut hasher);
            }
        }
        fs::create_dir_all(cache()).unwrap();
        let executable = cache().join(format!("{}-{:x}", self.name(), hasher.finish()));

        let lock = File::create(executable.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !executable.exists() {
            let partial = executable.with_extension("partial");
            compiler.arg("-o").arg(&partial).arg(&self.source);
            if self.source.extension().is_some_and(|extension| extension == "c") && link != "i386" {
                compiler.arg("-lm");
            }
            let built = compiler.output().unwrap_or_else(|error| panic!("{compiler:?}: {error}"));
            let complaints = String::from_utf8_lossy(&built.stderr);
            assert!(built.status.success(), "{compiler:?}\n{complaints}");
            fs::rename(partial, &executable).unwrap();
        }
        executable
    }

    /// The command up to its output and input; none for a script.
    fn compiler(&self, link: &str) -> Option<Command> {
        let language = self.source.extension().unwrap().to_str().unwrap();
        let (tool, common) = match language {
            "sh" => return None,
            "c" => ("gcc", C_FLAGS),
            "cc" => ("g++", C_FLAGS),
            "rs" => ("rustc", "--edition=2024 -O -Dwarnings"),
            "go" => ("go", "build"),
            _ => panic!("{} is in no known language", self.source.display()),
        };
        let linking = match (language, link) {
            ("c" | "cc", "pie") => "-fPIE -pie",
            ("c" | "cc", "non-pie") => "-fno-PIE -no-pie",
            ("c" | "cc", "static") => "-fno-PIE -static",
            ("c" | "cc", "static-pie") => "-fPIE -static-pie",
            ("c", "shared") => "-fPIC -shared",
            ("c", "bare") => {
                "-nostdlib -fno-PIE -static -g0 -fno-ident -fno-stack-protector -Wl,-z,noseparate-code"
            }
            ("c", "i386") => "-m32 -nostdlib -fno-PIE -static",
            ("rs", "pie") | ("go", "static") => "",
            ("rs", "static-pie") => "-Ctarget-feature=+crt-static",
            ("go", "pie") => "-buildmode=pie",
            _ => panic!("{} can't be linked as {link}", self.source.display()),
        };
        let mut command = Command::new(tool);
        command.args(common.split_whitespace()).args(linking.split_whitespace());
        command.env("CPATH", root()).env("CGO_ENABLED", "0").env("GOCACHE", cache().join("go"));
        Some(command)
    }
}

/// Inline assembly in the programs pushes and calls, which a red zone would not survive.
const C_FLAGS: &str = "-O2 -g -Wall -Wextra -Werror -pthread -mno-red-zone";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs").canonicalize().unwrap()
}

fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("programs")
}

fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "h")
}

/// Everything but folders, at any depth, in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_under(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}
