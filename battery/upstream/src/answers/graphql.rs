//! A GraphQL query spells out the shape of its answer.

use graphql_parser::query::{
    Definition, Document, OperationDefinition, Selection, SelectionSet, parse_query,
};
use serde_json::{Map, Value, json};

use super::values;
use crate::Asked;

/// Fragments that use each other could make an answer of any size.
const MAX_FIELDS: usize = 2_000;
const MAX_DEPTH: usize = 16;

pub fn first_field(asked: &Asked) -> Option<String> {
    data(asked)?.as_object()?.keys().next().cloned()
}

/// `None` if the request is no GraphQL query.
pub fn data(asked: &Asked) -> Option<Value> {
    let in_body = || Some(asked.json()?.get("query")?.as_str()?.to_owned());
    let in_url =
        || asked.query().into_iter().find(|(name, _)| name == "query").map(|(_, text)| text);
    // Elsewhere, a search for `{ a }` is only that.
    let text = in_body().or_else(in_url).filter(|text| {
        let is_named_so = format!("{}{}", asked.host, asked.path()).contains("graphql");
        is_named_so
            || ["query", "mutation"].iter().any(|start| text.trim_start().starts_with(start))
    })?;
    let document: Document<&str> = parse_query(&text).ok()?;
    let selection = document.definitions.iter().find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::SelectionSet(set)) => Some(set),
        Definition::Operation(OperationDefinition::Query(query)) => Some(&query.selection_set),
        Definition::Operation(OperationDefinition::Mutation(change)) => Some(&change.selection_set),
        _ => None,
    })?;
    Some(Filler { document: &document, left: MAX_FIELDS }.members(selection, 0).into())
}

struct Filler<'d, 't> {
    document: &'d Document<'t, &'t str>,
    left: usize,
}

impl<'t> Filler<'_, 't> {
    fn members(&mut self, set: &SelectionSet<'t, &'t str>, depth: usize) -> Map<String, Value> {
        let mut members = Map::new();
        for selection in set.items.iter().filter(|_| depth < MAX_DEPTH) {
            let Some(left) = self.left.checked_sub(1) else { break };
            self.left = left;
            match selection {
                Selection::Field(field) => {
                    let inner = self.members(&field.selection_set, depth + 1);
                    members
                        .insert(field.alias.unwrap_or(field.name).into(), value(field.name, inner));
                }
                Selection::InlineFragment(inline) => {
                    members.extend(self.members(&inline.selection_set, depth + 1));
                }
                Selection::FragmentSpread(spread) => {
                    for definition in &self.document.definitions {
                        if let Definition::Fragment(fragment) = definition
                            && fragment.name == spread.fragment_name
                        {
                            members.extend(self.members(&fragment.selection_set, depth + 1));
                        }
                    }
                }
            }
        }
        members
    }
}

fn value(name: &str, inner: Map<String, Value>) -> Value {
    let is_a_connection = ["nodes", "edges", "items"].iter().any(|list| inner.contains_key(*list));
    match (values::is_plural(name) && !is_a_connection, inner.is_empty()) {
        (true, _) if values::is_unwelcome(name) => json!([]),
        (false, true) if name.starts_with("has") => false.into(),
        (false, _) if values::is_unwelcome(name) && !name.starts_with("__") => Value::Null,
        (_, true) => values::scalar_for(name),
        (true, false) => json!([inner]),
        (false, false) => inner.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::tests::asked;

    fn answer(query: &str) -> Option<Value> {
        data(&asked(&format!("POST h/graphql {}", json!({"query": query}))))
    }

    #[test]
    fn the_answer_has_what_the_query_selects() {
        let query = "query Q { mine: issues(first: 5) { nodes { ...F } pageInfo { hasNextPage endCursor } \
            userErrors { field } } } fragment F on Issue { id ... on Bug { title } }";
        let page = json!({"hasNextPage": false, "endCursor": null});
        let issues =
            json!({"nodes": [{"id": "1", "title": "hello"}], "pageInfo": page, "userErrors": []});
        assert_eq!(answer(query), Some(json!({"mine": issues})));
        assert_eq!(data(&asked(r#"POST h/search {"query":"{ a }"}"#)), None);
    }

    #[test]
    fn fragments_that_use_themselves_come_to_an_end() {
        let endless = answer("{ ...F } fragment F on T { a { ...F } b { ...F } c { ...F } }");
        assert!(endless.unwrap().to_string().len() < 50_000);
    }
}
