//! One call of a SQL function: its arguments, and where its result goes.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use pgrx::{PgMemoryContexts, pg_sys};
use psi_engine::catalog::{self, SqlType};
use psi_engine::source::quoted;
use psi_engine::{Result, Statement, ensure, is_ambiguous_interval};

use super::rows::Rows;
use super::text::{string, to_server};
use super::value::Value;

/// Valid until the function returns.
pub struct Invocation(pub(super) pg_sys::FunctionCallInfo);

impl Invocation {
    pub fn name(&self) -> String {
        // SAFETY: the executor calls a function that exists.
        unsafe { string(pg_sys::get_func_name((*(*self.0).flinfo).fn_oid)) }
    }

    /// Each argument's text. One that only shows a row type stands for the name of its table.
    pub fn arguments(&self) -> Result<Vec<Option<String>>> {
        let name = self.name();
        let function = catalog::functions().find(|function| function.name == name);
        let parameters = function.map_or(&[][..], |function| function.parameters);
        // SAFETY: the call has `nargs` arguments, and the signature has as many types.
        unsafe {
            let info = (*self.0).flinfo;
            let mut declared = std::ptr::null_mut();
            let mut count = 0;
            pg_sys::get_func_signature((*info).fn_oid, &mut declared, &mut count);
            let arguments = (*self.0).args.as_slice((*self.0).nargs as usize).iter();
            let texts = arguments.zip(std::slice::from_raw_parts(declared, count as usize)).zip(0..);
            let texts = texts.map(|((argument, &ty), position)| match ty {
                pg_sys::ANYELEMENTOID => table_of(pg_sys::get_fn_expr_argtype(info, position)).map(Some),
                _ if argument.isnull => Ok(None),
                pg_sys::INTERVALOID => Ok(Some(interval(&*argument.value.cast_mut_ptr()))),
                pg_sys::ANYCOMPATIBLEOID => {
                    let parameter = parameters.get(position as usize);
                    let is_time = parameter.is_some_and(|parameter| parameter.ty == SqlType::WrittenTime);
                    Ok(self.value(position as usize).map(if is_time { text_of } else { written_interval }))
                }
                _ => Ok(Some(text_of(Value { datum: argument.value, ty, life: PhantomData }))),
            });
            texts.collect()
        }
    }

    pub(super) fn value(&self, position: usize) -> Option<Value<'static>> {
        // SAFETY: the call has `nargs` arguments, which live until it returns.
        unsafe {
            let argument = (*self.0)
                .args
                .as_slice((*self.0).nargs as usize)
                .get(position)
                .filter(|argument| !argument.isnull)?;
            Some(Value {
                datum: argument.value,
                ty: pg_sys::get_fn_expr_argtype((*self.0).flinfo, position as i32),
                life: PhantomData,
            })
        }
    }

    /// What the calls in this execution of a query share. It ends with the query's memory.
    pub fn statement(&self) -> Arc<Statement> {
        thread_local! {
            static RUNNING: RefCell<Vec<(pg_sys::MemoryContext, Weak<Statement>)>> = const { RefCell::new(Vec::new()) };
        }
        // SAFETY: the node's tag is checked, and its context lives while the function runs.
        let memory = unsafe {
            let node = (*self.0).resultinfo;
            if !pgrx::is_a(node, pg_sys::NodeTag::T_ReturnSetInfo) {
                return Arc::default();
            }
            (*(*node.cast::<pg_sys::ReturnSetInfo>()).econtext).ecxt_per_query_memory
        };
        RUNNING.with_borrow_mut(|running| {
            running.retain(|(_, statement)| statement.strong_count() > 0);
            let known = running.iter().find(|(known, _)| *known == memory).and_then(|(_, it)| it.upgrade());
            known.unwrap_or_else(|| {
                let statement = Arc::<Statement>::default();
                running.push((memory, Arc::downgrade(&statement)));
                PgMemoryContexts::For(memory).leak_and_drop_on_delete(statement.clone());
                statement
            })
        })
    }

    /// The store that the executor will read the result from.
    pub fn result(&self) -> Result<Rows> {
        use pg_sys::SetFunctionReturnMode::{SFRM_Materialize, SFRM_Materialize_Random};
        // SAFETY: the node's tag is checked, and the result goes to the context that the executor names for it.
        unsafe {
            let node = (*self.0).resultinfo;
            let set = pgrx::is_a(node, pg_sys::NodeTag::T_ReturnSetInfo)
                .then(|| &mut *node.cast::<pg_sys::ReturnSetInfo>());
            let set = set
                .filter(|set| set.allowedModes & SFRM_Materialize as i32 != 0 && !set.expectedDesc.is_null());
            let Some(set) = set else {
                return Err(psi_engine::error!(BadArgument, "call it as SELECT * FROM psi.f(...)"));
            };
            let random = set.allowedModes & SFRM_Materialize_Random as i32 != 0;
            let rows = PgMemoryContexts::For((*set.econtext).ecxt_per_query_memory).switch_to(|_| Rows {
                store: pg_sys::tuplestore_begin_heap(random, false, pg_sys::work_mem),
                columns: pg_sys::CreateTupleDescCopy(set.expectedDesc),
            });
            set.returnMode = SFRM_Materialize;
            set.setResult = rows.store;
            set.setDesc = rows.columns;
            Ok(rows)
        }
    }
}

fn table_of(row_type: pg_sys::Oid) -> Result<String> {
    // SAFETY: catalog look-ups, of a relation that exists.
    unsafe {
        let table = pg_sys::get_typ_typrelid(row_type);
        let real = table != pg_sys::Oid::INVALID
            && pg_sys::get_rel_relkind(table) as u8 != pg_sys::RELKIND_COMPOSITE_TYPE;
        ensure!(real, BadArgument, "in PostgreSQL, write the source of psi.join as NULL::a_table_or_view");
        let schema = string(pg_sys::get_namespace_name(pg_sys::get_rel_namespace(table)));
        Ok(format!("{}.{}", quoted(&schema), quoted(&string(pg_sys::get_rel_name(table)))))
    }
}

fn text_of(value: Value) -> String {
    String::from_utf8_lossy(&value.read().1).into_owned()
}

/// An interval, or any text that the server reads as one. Ambiguous text is left for the engine to refuse.
fn written_interval(value: Value) -> String {
    let text = text_of(value);
    if is_ambiguous_interval(&text) {
        return text;
    }
    // SAFETY: the input function only reads its C string, and gives an interval or raises an error.
    unsafe {
        let mut input = pg_sys::Oid::INVALID;
        let mut parameter = pg_sys::Oid::INVALID;
        pg_sys::getTypeInputInfo(pg_sys::INTERVALOID, &mut input, &mut parameter);
        let parsed = match value.ty {
            pg_sys::INTERVALOID => value.datum,
            _ => pg_sys::OidInputFunctionCall(
                input,
                to_server(text.as_bytes()).as_ptr().cast_mut(),
                parameter,
                -1,
            ),
        };
        interval(&*parsed.cast_mut_ptr())
    }
}

/// As `extract(epoch ...)` counts it, whatever the session's `IntervalStyle`.
fn interval(interval: &pg_sys::Interval) -> String {
    let days = f64::from(interval.month / 12) * 365.25
        + f64::from(interval.month % 12) * 30.0
        + f64::from(interval.day);
    format!("{} seconds", (days * 86_400.0) as i64 + interval.time / 1_000_000)
}
