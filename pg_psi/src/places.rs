//! Where a table's rows are, so that a join reads whole only those that match.

/// Rows that follow one another in a page.
struct Run {
    page: u32,
    first: u16,
    rows: u16,
}

/// A `ctid`: a page, and a row's number in it.
pub type Place = (u32, u16);

/// In the order that the rows were read.
#[derive(Default)]
pub struct Places(Vec<Run>);

impl Places {
    pub fn push(&mut self, (page, row): Place) {
        match self.0.last_mut() {
            Some(run) if run.page == page && run.first.checked_add(run.rows) == Some(row) => run.rows += 1,
            _ => self.0.push(Run { page, first: row, rows: 1 }),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Place> {
        self.0.iter().flat_map(|run| (0..run.rows).map(|row| (run.page, run.first + row)))
    }
}

/// The query for a table's whole rows at some places, in their order.
pub fn rows_at(table: &str, places: &[Place]) -> String {
    let list: Vec<_> = places.iter().map(|(page, row)| format!("\"({page},{row})\"")).collect();
    // OFFSET keeps the planner from reading the whole table for each list.
    format!(
        "SELECT found.whole FROM pg_catalog.unnest('{{{}}}'::pg_catalog.tid[]) AS wanted (place), LATERAL (\
         SELECT (t.*)::record AS whole FROM ONLY {table} AS t WHERE t.ctid OPERATOR(pg_catalog.=) wanted.place OFFSET 0) AS found",
        list.join(",")
    )
}
