//! Enums whose variants are spelled as one word in IR text.

/// Defines a fieldless enum with `name` and `from_name`, so that reader and printer share one spelling.
macro_rules! keyword_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`.")] $(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// The spelling in IR text.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            #[inline(always)]
            #[allow(dead_code)]
            pub(crate) fn from_name(name: &[u8]) -> Option<Self> {
                $(if name == $text.as_bytes() {
                    return Some(Self::$variant);
                })*
                None
            }
        }
    };
}

pub(crate) use keyword_enum;
