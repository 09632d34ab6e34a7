//! Which of its CPU's features a recorded program is shown, and which of those a replay needs.

use alloc::string::String;
use alloc::vec::Vec;
use core::arch::x86_64::{__cpuid, __cpuid_count, CpuidResult};
use serde::{Deserialize, Serialize};

/// The most that a program is shown. Each level has all of those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    /// What Nehalem has.
    V2,
    /// What every Haswell has.
    V3,
    /// That, and the AES and CLMUL that nearly all have.
    #[default]
    V3Aes,
    /// All that an engine can record.
    Native,
}

impl Level {
    /// Every level.
    pub const ALL: [Self; 4] = [Self::V2, Self::V3, Self::V3Aes, Self::Native];

    /// How users and recordings name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::V2 => "x86-64-v2",
            Self::V3 => "x86-64-v3",
            Self::V3Aes => "x86-64-v3+aes",
            Self::Native => "native",
        }
    }

    /// The bits of `word` that are shown.
    pub fn mask(self, word: Word) -> u32 {
        let shown = FEATURES.iter().filter(|it| it.word == word && it.level <= self);
        shown.fold(0, |mask, it| mask | 1 << it.bit)
    }

    /// The names of the features that it shows of this CPU. AVX counts only if the kernel
    /// `keeps_avx` state.
    pub fn features_here(self, keeps_avx: bool) -> Vec<String> {
        let words = Word::ALL.map(Word::here);
        let is_here = |it: &&Feature| {
            words[it.word as usize] >> it.bit & 1 != 0 && (keeps_avx || it.name != "avx")
        };
        FEATURES
            .iter()
            .filter(|it| it.level <= self)
            .filter(is_here)
            .map(|it| it.name.into())
            .collect()
    }
}

/// Whether a program that was shown `feature` can be replayed only on a CPU that has it. One from a
/// later recorder is taken to be like that.
pub fn is_needed(feature: &str) -> bool {
    FEATURES.iter().find(|it| it.name == feature).is_none_or(|it| it.is_needed)
}

/// A register of CPUID's answers that lists features.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named for its leaf and register")]
pub enum Word {
    Leaf1Ecx,
    Leaf7Ebx,
    Leaf7Ecx,
    Leaf7Edx,
    Leaf7Subleaf1Eax,
    Extended1Ecx,
}

impl Word {
    const ALL: [Self; 6] = [Leaf1Ecx, Leaf7Ebx, Leaf7Ecx, Leaf7Edx, Leaf7Subleaf1Eax, Extended1Ecx];

    fn here(self) -> u32 {
        // Intel answers for a leaf past its last as for the last.
        let leaf_7 = |subleaf| {
            let none = CpuidResult { eax: 0, ebx: 0, ecx: 0, edx: 0 };
            if __cpuid(0).eax >= 7 { __cpuid_count(7, subleaf) } else { none }
        };
        match self {
            Leaf1Ecx => __cpuid(1).ecx,
            Leaf7Ebx => leaf_7(0).ebx,
            Leaf7Ecx => leaf_7(0).ecx,
            Leaf7Edx => leaf_7(0).edx,
            Leaf7Subleaf1Eax => leaf_7(1).eax,
            Extended1Ecx => __cpuid(0x8000_0001).ecx,
        }
    }
}

struct Feature {
    /// As GCC's `-m` options have it. Recordings store it.
    name: &'static str,
    word: Word,
    bit: u32,
    /// The lowest that shows it.
    level: Level,
    is_needed: bool,
}

/// Instructions that a replay executes.
const fn needed(name: &'static str, word: Word, bit: u32, level: Level) -> Feature {
    Feature { name, word, bit, level, is_needed: true }
}

/// A hint about speed, or an instruction whose result is in the log.
const fn free(name: &'static str, word: Word, bit: u32, level: Level) -> Feature {
    Feature { name, word, bit, level, is_needed: false }
}

use Level::{Native, V2, V3, V3Aes};
use Word::{Extended1Ecx, Leaf1Ecx, Leaf7Ebx, Leaf7Ecx, Leaf7Edx, Leaf7Subleaf1Eax};

/// Beyond those of every x86-64. None adds state to that of AVX, which is all that a guest's own
/// `xsave` holds and that a debugger is shown.
const FEATURES: &[Feature] = &[
    needed("sse3", Leaf1Ecx, 0, V2),
    needed("ssse3", Leaf1Ecx, 9, V2),
    needed("cx16", Leaf1Ecx, 13, V2),
    needed("sse4.1", Leaf1Ecx, 19, V2),
    needed("sse4.2", Leaf1Ecx, 20, V2),
    needed("popcnt", Leaf1Ecx, 23, V2),
    needed("sahf", Extended1Ecx, 0, V2),
    free("erms", Leaf7Ebx, 9, V2),
    free("fsrm", Leaf7Edx, 4, V2),
    needed("fma", Leaf1Ecx, 12, V3),
    needed("movbe", Leaf1Ecx, 22, V3),
    needed("xsave", Leaf1Ecx, 26, V3),
    needed("osxsave", Leaf1Ecx, 27, V3),
    needed("avx", Leaf1Ecx, 28, V3),
    needed("f16c", Leaf1Ecx, 29, V3),
    needed("bmi", Leaf7Ebx, 3, V3),
    needed("avx2", Leaf7Ebx, 5, V3),
    needed("bmi2", Leaf7Ebx, 8, V3),
    needed("lzcnt", Extended1Ecx, 5, V3),
    needed("pclmul", Leaf1Ecx, 1, V3Aes),
    needed("aes", Leaf1Ecx, 25, V3Aes),
    free("rdrnd", Leaf1Ecx, 30, V3Aes),
    free("rdseed", Leaf7Ebx, 18, V3Aes),
    free("rdpid", Leaf7Ecx, 22, V3Aes),
    needed("adx", Leaf7Ebx, 19, Native),
    needed("clflushopt", Leaf7Ebx, 23, Native),
    needed("clwb", Leaf7Ebx, 24, Native),
    needed("sha", Leaf7Ebx, 29, Native),
    needed("gfni", Leaf7Ecx, 8, Native),
    needed("vaes", Leaf7Ecx, 9, Native),
    needed("vpclmulqdq", Leaf7Ecx, 10, Native),
    needed("avxvnni", Leaf7Subleaf1Eax, 4, Native),
    needed("avxifma", Leaf7Subleaf1Eax, 23, Native),
    needed("sse4a", Extended1Ecx, 6, Native),
    needed("prfchw", Extended1Ecx, 8, Native),
];
