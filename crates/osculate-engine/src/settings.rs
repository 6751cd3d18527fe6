//! Choices that have names, and the checks of numeric settings.

use crate::{Error, Result};

/// Defines a public enum whose variants have the names that Python, the command line and model files use.
#[macro_export]
macro_rules! named_choices {
    ($(#[$about:meta])* $name:ident, $setting:literal { $($(#[$each:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(into = "&str", try_from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$each])* $variant,)+
        }

        impl $name {
            /// The name of every choice.
            pub const NAMES: &'static [&'static str] = &[$($text),+];

            /// The name of this choice, which `parse` reads.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::Error::setting($setting, format!("must be one of {}, not '{text}'", Self::NAMES.join(", ")))),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::Error;

            fn try_from(text: String) -> $crate::Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for &'static str {
            fn from(choice: $name) -> Self {
                choice.name()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}

fn require(name: &str, value: f64, holds: bool, wanted: &str) -> Result<f64> {
    if holds && value.is_finite() {
        Ok(value)
    } else {
        Err(Error::setting(name, format!("must be {wanted}, not {value}")))
    }
}

pub fn positive(name: &str, value: f64) -> Result<f64> {
    require(name, value, value > 0.0, "a number above 0")
}

pub fn not_negative(name: &str, value: f64) -> Result<f64> {
    require(name, value, value >= 0.0, "a number that is not negative")
}

pub fn between(name: &str, value: f64, low: f64, high: f64) -> Result<f64> {
    require(name, value, (low..=high).contains(&value), &format!("between {low} and {high}"))
}
