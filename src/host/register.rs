//! Registers functions and settings, and holds the callbacks that DuckDB runs.

use std::ffi::c_void;
use std::ptr::null_mut;

use libduckdb_sys as ffi;

use super::argument::HostValue;
use super::caller::Lease;
use super::context::Context;
use super::depth::Level;
use super::error::contain;
use super::handle::{Owned, c_message, c_text};
use super::layout::Database;
use super::relay::{Bound, Relay};
use super::turn::{self, Turn};
use super::types::LogicalType;
use super::{Arguments, Call, Connection, Error, ErrorKind, Function, Kind, Parameter, Result, Setting};

struct Registered {
    function: &'static Function,
    database: Database,
}

/// What the tasks of one execution share.
struct Execution {
    projection: Vec<usize>,
    turn: Turn,
}

/// One task's state. The work starts at the first request for rows, so a plan that is never run writes nothing.
enum Scan {
    Waiting,
    Running(Box<Relay>),
    Done,
}

pub fn all(connection: &Connection, functions: &[&'static Function], settings: &[&Setting]) -> Result<()> {
    let database = connection.database;
    settings.iter().try_for_each(|setting| register_setting(connection, setting))?;
    functions.iter().try_for_each(|&function| register_function(connection, Registered { function, database }))
}

fn register_setting(connection: &Connection, setting: &Setting) -> Result<()> {
    let (name, description) = (c_text(setting.name)?, c_text(setting.description)?);
    // SAFETY: every handle is new and freed here, and DuckDB copies what it is given.
    let state = unsafe {
        let option = Owned::new(ffi::duckdb_create_config_option(), ffi::duckdb_destroy_config_option);
        ffi::duckdb_config_option_set_name(option.raw(), name.as_ptr());
        ffi::duckdb_config_option_set_description(option.raw(), description.as_ptr());
        let kind = if setting.switch.is_some() { Kind::Bool } else { Kind::Text };
        ffi::duckdb_config_option_set_type(option.raw(), logical_type(kind).raw());
        let default =
            setting.switch.map_or_else(|| ffi::duckdb_create_varchar(c"".as_ptr()), |on| ffi::duckdb_create_bool(on));
        if let Some(default) = HostValue::own(default) {
            ffi::duckdb_config_option_set_default_value(option.raw(), default.raw());
        }
        ffi::duckdb_register_config_option(connection.raw(), option.raw())
    };
    if state != ffi::DuckDBSuccess {
        bail!("could not register the setting {}. Is another copy of lakeledger loaded?", setting.name);
    }
    Ok(())
}

fn register_function(connection: &Connection, registered: Registered) -> Result<()> {
    let function = registered.function;
    // SAFETY: the handle is new and freed here. DuckDB copies names and types, and owns the extra info.
    let state = unsafe {
        let handle = Owned::new(ffi::duckdb_create_table_function(), ffi::duckdb_destroy_table_function);
        let raw = handle.raw();
        ffi::duckdb_table_function_set_name(raw, c_text(function.name)?.as_ptr());
        for parameter in function.positional {
            ffi::duckdb_table_function_add_parameter(raw, logical_type(parameter.kind).raw());
        }
        for parameter in function.named() {
            let (name, logical) = (c_text(parameter.name)?, logical_type(parameter.kind));
            ffi::duckdb_table_function_add_named_parameter(raw, name.as_ptr(), logical.raw());
        }
        ffi::duckdb_table_function_set_extra_info(raw, boxed(registered), Some(free::<Registered>));
        ffi::duckdb_table_function_set_bind(raw, Some(bind));
        ffi::duckdb_table_function_set_init(raw, Some(init));
        ffi::duckdb_table_function_set_local_init(raw, Some(init_task));
        ffi::duckdb_table_function_set_function(raw, Some(scan));
        ffi::duckdb_table_function_supports_projection_pushdown(raw, true);
        ffi::duckdb_register_table_function(connection.raw(), raw)
    };
    if state != ffi::DuckDBSuccess {
        bail!("could not register the function {}", function.name);
    }
    Ok(())
}

fn logical_type(kind: Kind) -> LogicalType {
    LogicalType::simple(match kind {
        Kind::Text => ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR,
        Kind::Bool => ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN,
        Kind::Any => ffi::DUCKDB_TYPE_DUCKDB_TYPE_ANY,
    })
}

fn boxed<T: Send>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}

unsafe extern "C" fn free<T>(pointer: *mut c_void) {
    // SAFETY: DuckDB calls this once, with the pointer that `boxed::<T>` made.
    let value = unsafe { Box::from_raw(pointer.cast::<T>()) };
    let _ = contain(|| {
        drop(value);
        Ok(())
    });
}

fn message(function: &Function, error: Error) -> std::ffi::CString {
    // Only a lake's files are named so, and a reader can meet one that maintenance has just removed.
    let removed = error.kind == ErrorKind::NoSuchFile && error.message().contains("ducklake-");
    let way_out = if removed { ". If the lake's old files were being cleaned up, try again" } else { "" };
    c_message(&format!("{}: {error}{way_out}", function.name))
}

unsafe extern "C" fn bind(info: ffi::duckdb_bind_info) {
    // SAFETY: `info` is live for this callback, and its extra info is the `Registered` that we set.
    unsafe {
        let registered = &*ffi::duckdb_bind_get_extra_info(info).cast::<Registered>();
        match contain(|| describe(info, registered)) {
            Ok(bound) => ffi::duckdb_bind_set_bind_data(info, boxed(bound), Some(free::<Bound>)),
            Err(error) => ffi::duckdb_bind_set_error(info, message(registered.function, error).as_ptr()),
        }
    }
}

/// # Safety
/// `info` is that of the running bind callback.
unsafe fn describe(info: ffi::duckdb_bind_info, &Registered { function, database }: &Registered) -> Result<Bound> {
    let mut context = null_mut();
    // SAFETY: the caller's promise. The lease is kept in the bind data, which its connection outlives.
    let (args, lease) = unsafe {
        ffi::duckdb_table_function_get_client_context(info, &mut context);
        let lease = Lease::new(Context::own(context), database);
        (arguments(info, function)?, lease)
    };
    super::call::catch_arguments(&args)?;
    let _level = Level::enter()?;
    let call = Call::open(function.named, args, lease.0.clone())?;

    let columns = (function.plan)(&call)?.columns;
    let nulls: Vec<String> = columns.iter().map(|column| format!("NULL::{}", column.sql_type)).collect();
    let types = call.db.prepare(&format!("SELECT {}", nulls.join(", ")))?.types();
    // A prepared statement may wait for hours, and must hold no transaction meanwhile.
    if call.in_own_transaction() {
        call.db.execute("ROLLBACK")?;
    }
    for (column, logical) in columns.iter().zip(&types) {
        // SAFETY: the caller's promise, and DuckDB copies the name and the type.
        unsafe { ffi::duckdb_bind_add_result_column(info, c_text(&column.name)?.as_ptr(), logical.raw()) };
    }
    let types = types.iter().map(LogicalType::fingerprint).collect();
    Ok(Bound::new(function, columns, types, call, lease))
}

/// # Safety
/// `info` is that of the running bind callback.
unsafe fn arguments(info: ffi::duckdb_bind_info, function: &Function) -> Result<Arguments> {
    let mut args = Arguments::default();
    let mut add = |parameter: &Parameter, value: Option<HostValue>| -> Result<()> {
        if let Some(value) = value {
            let value = value.read().map_err(|error| error.during(format!("argument {}", parameter.name)))?;
            args.0.insert(parameter.name, value);
        }
        Ok(())
    };
    // SAFETY: the caller's promise. Each getter returns null or a new value.
    unsafe {
        for (index, parameter) in (0..).zip(function.positional) {
            add(parameter, HostValue::own(ffi::duckdb_bind_get_parameter(info, index)))?;
        }
        for parameter in function.named() {
            let name = c_text(parameter.name)?;
            add(parameter, HostValue::own(ffi::duckdb_bind_get_named_parameter(info, name.as_ptr())))?;
        }
    }
    Ok(args)
}

unsafe extern "C" fn init(info: ffi::duckdb_init_info) {
    // SAFETY: `info` is live for this callback, and its bind data is the `Bound` that we set.
    unsafe {
        let bound = &*ffi::duckdb_init_get_bind_data(info).cast::<Bound>();
        let started = contain(|| {
            let column = |index| ffi::duckdb_init_get_column_index(info, index) as usize;
            let projection = (0..ffi::duckdb_init_get_column_count(info)).map(column).collect();
            Ok(Execution { projection, turn: Turn::new(bound.thread, bound.caller()) })
        });
        ffi::duckdb_init_set_max_threads(info, turn::TASKS);
        match started {
            Ok(execution) => ffi::duckdb_init_set_init_data(info, boxed(execution), Some(free::<Execution>)),
            Err(error) => ffi::duckdb_init_set_error(info, message(bound.function, error).as_ptr()),
        }
    }
}

unsafe extern "C" fn init_task(info: ffi::duckdb_init_info) {
    // SAFETY: `info` is live for this callback.
    unsafe { ffi::duckdb_init_set_init_data(info, boxed(Scan::Waiting), Some(free::<Scan>)) }
}

unsafe extern "C" fn scan(info: ffi::duckdb_function_info, output: ffi::duckdb_data_chunk) {
    // SAFETY: the pointers are those that `bind`, `init` and `init_task` set, and only this task touches its scan.
    unsafe {
        let bound = &*ffi::duckdb_function_get_bind_data(info).cast::<Bound>();
        let Execution { projection, turn } = &*ffi::duckdb_function_get_init_data(info).cast::<Execution>();
        let state = &mut *ffi::duckdb_function_get_local_init_data(info).cast::<Scan>();
        // Whatever ends the scan drops the relay here, so its transaction closes before the caller goes on.
        let filled = contain(|| {
            let _level = Level::enter()?;
            let mut relay = match std::mem::replace(state, Scan::Done) {
                Scan::Waiting if turn.claim() => Box::new(Relay::start(bound, projection.clone())?),
                Scan::Running(relay) => relay,
                Scan::Waiting | Scan::Done => return Ok(0),
            };
            let count = relay.fill(bound, output)?;
            if count > 0 {
                *state = Scan::Running(relay);
            }
            Ok(count)
        });
        match filled {
            Ok(count) => ffi::duckdb_data_chunk_set_size(output, count as u64),
            Err(error) => ffi::duckdb_function_set_error(info, message(bound.function, error).as_ptr()),
        }
    }
}
