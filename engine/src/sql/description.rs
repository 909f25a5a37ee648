//! The catalog as JSON, for a program that derives its own interface from it.

use serde_json::{Value, json};

use super::catalog::{self, Function, Parameter, Returns};

/// An array with an object for each function and view, in the catalog's order.
pub fn catalog_as_json() -> String {
    Value::from_iter(catalog::functions().map(function)).to_string()
}

/// `columns` is null for a function that gives its source's rows.
fn function(function: &Function) -> Value {
    let column = |(name, ty): &(_, _)| json!({ "name": name, "type": format!("{ty:?}") });
    json!({
        "name": function.name,
        "is_view": matches!(function.returns, Returns::View(_)),
        "asks_partner": function.asks_partner,
        "parameters": Value::from_iter(function.parameters.iter().map(parameter)),
        "columns": function.returns.columns().map(|columns| Value::from_iter(columns.iter().map(column))),
    })
}

fn parameter(parameter: &Parameter) -> Value {
    json!({
        "name": parameter.name,
        "type": format!("{:?}", parameter.ty),
        "optional": parameter.optional,
        "needed": parameter.needed,
        "role": format!("{:?}", parameter.role),
    })
}
