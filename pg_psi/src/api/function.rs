//! The C functions behind the SQL functions.

use pgrx::{PgMemoryContexts, pg_guard, pg_sys};

use super::invocation::Invocation;
use super::text::to_server_or_escaped;

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_psi_call() -> &'static pg_sys::Pg_finfo_record {
    &pg_sys::Pg_finfo_record { api_version: 1 }
}

#[unsafe(no_mangle)]
#[pg_guard]
unsafe extern "C-unwind" fn psi_call(info: pg_sys::FunctionCallInfo) -> pg_sys::Datum {
    if let Err(error) = crate::call::run(&Invocation(info)) {
        crate::errors::raise(&error);
    }
    pg_sys::Datum::null()
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_psi_normalize() -> &'static pg_sys::Pg_finfo_record {
    pg_finfo_psi_call()
}

#[unsafe(no_mangle)]
#[pg_guard]
unsafe extern "C-unwind" fn psi_normalize(info: pg_sys::FunctionCallInfo) -> pg_sys::Datum {
    let arguments = [0, 1, 2].map(|position| Invocation(info).value(position));
    let text = crate::call::normalize(arguments).unwrap_or_else(|error| crate::errors::raise(&error));
    // SAFETY: the call is valid, and the text is copied.
    unsafe {
        (*info).isnull = text.is_none();
        text.map_or(pg_sys::Datum::null(), |text| {
            pg_sys::cstring_to_text(to_server_or_escaped(text.as_bytes()).as_ptr()).into()
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn pg_finfo_psi_pair() -> &'static pg_sys::Pg_finfo_record {
    pg_finfo_psi_call()
}

#[unsafe(no_mangle)]
#[pg_guard]
unsafe extern "C-unwind" fn psi_pair(info: pg_sys::FunctionCallInfo) -> pg_sys::Datum {
    let invocation = Invocation(info);
    // SAFETY: the call is valid. Only this function uses its `fn_extra`, which lasts as long as `fn_mcxt`
    // and is dropped with it.
    unsafe {
        let function = &mut *(*info).flinfo;
        if function.fn_extra.is_null() {
            let state = crate::pair::State::new(&invocation.name());
            function.fn_extra = PgMemoryContexts::For(function.fn_mcxt).leak_and_drop_on_delete(state).cast();
        }
        let state = &mut *function.fn_extra.cast::<crate::pair::State>();
        let id = invocation.arguments().and_then(|arguments| state.apply(&arguments));
        let id = id.unwrap_or_else(|error| crate::errors::raise(&error));
        pg_sys::cstring_to_text(to_server_or_escaped(id.as_bytes()).as_ptr()).into()
    }
}
