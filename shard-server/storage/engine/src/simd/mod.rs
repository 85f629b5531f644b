//! Vector instructions, chosen at run time, so that one program runs on every x86-64 processor and
//! uses what each has. Every version of a function gives the same result.

mod histogram;
pub(crate) mod select;
#[cfg(target_arch = "x86_64")]
pub(crate) mod unpack;

pub(crate) use histogram::count_each;

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Baseline,
    Avx2,
    Avx512,
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: std::sync::LazyLock<Level> = std::sync::LazyLock::new(|| {
        macro_rules! has {
            ($($feature:tt)*) => { true $(&& is_x86_feature_detected!($feature))* };
        }
        // The processors that lack VBMI2 lower their clocks to run AVX-512.
        match has!("avx2" "bmi1" "bmi2" "lzcnt" "popcnt") {
            true if has!("avx512bw" "avx512dq" "avx512vl" "avx512vbmi2") => Level::Avx512,
            true => Level::Avx2,
            false => Level::Baseline,
        }
    });
    *LEVEL
}

/// Compiles a function once for each [`Level`]. What it calls gains only if it is inlined.
macro_rules! vectorized {
    ($(#[$meta:meta])* $vis:vis fn $name:ident($($arg:ident: $type:ty),* $(,)?) $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        #[allow(unsafe_code)]
        $vis fn $name($($arg: $type),*) $(-> $output)? {
            #[inline(always)]
            fn baseline($($arg: $type),*) $(-> $output)? $body

            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
                fn avx2($($arg: $type),*) $(-> $output)? {
                    baseline($($arg),*)
                }

                #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
                #[target_feature(enable = "avx512bw,avx512dq,avx512vl,avx512vbmi2")]
                fn avx512($($arg: $type),*) $(-> $output)? {
                    baseline($($arg),*)
                }

                // SAFETY: `level` has found each of these features in the processor.
                match $crate::simd::level() {
                    $crate::simd::Level::Avx512 => return unsafe { avx512($($arg),*) },
                    $crate::simd::Level::Avx2 => return unsafe { avx2($($arg),*) },
                    $crate::simd::Level::Baseline => {}
                }
            }
            baseline($($arg),*)
        }
    };
}
pub(crate) use vectorized;
