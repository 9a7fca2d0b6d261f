//! Declares a kind of id as its own type.

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl $crate::host::FromValue for $name {
            fn from_value(value: &$crate::host::Value) -> $crate::host::Result<Self> {
                <i64 as $crate::host::FromValue>::from_value(value).map(Self)
            }
        }

        impl From<$name> for $crate::host::Value {
            fn from(id: $name) -> Self {
                Self::Int(id.0)
            }
        }
    };
}

pub(crate) use id;
