//! DuckDB's logical types, as far as the bridge must know them.

use libduckdb_sys as ffi;

use super::handle::{Owned, owned_text};

pub struct LogicalType(Owned<ffi::_duckdb_logical_type>);

impl LogicalType {
    /// # Safety
    /// `raw` is a type handle with no other owner.
    pub unsafe fn own(raw: ffi::duckdb_logical_type) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Owned::new(raw, ffi::duckdb_destroy_logical_type) })
    }

    pub fn simple(id: ffi::duckdb_type) -> Self {
        // SAFETY: a new handle.
        unsafe { Self::own(ffi::duckdb_create_logical_type(id)) }
    }

    pub fn raw(&self) -> ffi::duckdb_logical_type {
        self.0.raw()
    }

    pub fn id(&self) -> ffi::duckdb_type {
        // SAFETY: a live handle.
        unsafe { ffi::duckdb_get_type_id(self.raw()) }
    }

    /// The members of a nested type, with their names where they have any.
    pub fn children(&self) -> Vec<(String, Self)> {
        let raw = self.raw();
        // SAFETY: each accessor is called on the kind of type that it is for, and returns a new handle or string.
        unsafe {
            let unnamed = |child| (String::new(), Self::own(child));
            match self.id() {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST => vec![unnamed(ffi::duckdb_list_type_child_type(raw))],
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => vec![unnamed(ffi::duckdb_array_type_child_type(raw))],
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP => {
                    vec![unnamed(ffi::duckdb_map_type_key_type(raw)), unnamed(ffi::duckdb_map_type_value_type(raw))]
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT | ffi::DUCKDB_TYPE_DUCKDB_TYPE_UNION => (0
                    ..ffi::duckdb_struct_type_child_count(raw))
                    .map(|i| {
                        let name = owned_text(ffi::duckdb_struct_type_child_name(raw, i));
                        (name, Self::own(ffi::duckdb_struct_type_child_type(raw, i)))
                    })
                    .collect(),
                _ => Vec::new(),
            }
        }
    }

    /// Everything that DuckDB's own type equality looks at, as text.
    pub fn fingerprint(&self) -> String {
        let raw = self.raw();
        // SAFETY: each accessor is called on the kind of type that it is for, and strings are ours to free.
        let (alias, detail) = unsafe {
            let detail = match self.id() {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => {
                    format!("{},{}", ffi::duckdb_decimal_width(raw), ffi::duckdb_decimal_scale(raw))
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ARRAY => ffi::duckdb_array_type_array_size(raw).to_string(),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_GEOMETRY => owned_text(ffi::duckdb_geometry_type_get_crs(raw)),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ENUM => {
                    let size = u64::from(ffi::duckdb_enum_dictionary_size(raw));
                    let members = (0..size).map(|i| owned_text(ffi::duckdb_enum_dictionary_value(raw, i)));
                    format!("{:?}", members.collect::<Vec<_>>())
                }
                _ => String::new(),
            };
            (owned_text(ffi::duckdb_logical_type_get_alias(raw)), detail)
        };
        let children = self.children().into_iter().map(|(name, child)| format!("{name:?} {}", child.fingerprint()));
        format!("{} {alias:?} {detail} ({})", self.id(), children.collect::<Vec<_>>().join(","))
    }
}
