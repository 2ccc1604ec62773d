//! The objects of one kind, by namespace and by name. A hub has few names in many namespaces, so each text is kept once.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidegate_model::Key;

type Nested<K> = BTreeMap<Arc<str>, BTreeMap<Arc<str>, Arc<K>>>;

pub struct Index<K> {
    by_namespace: Nested<K>,
    by_name: Nested<K>,
    count: usize,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self { by_namespace: Nested::new(), by_name: Nested::new(), count: 0 }
    }
}

impl<K> Index<K> {
    pub fn get(&self, key: &Key) -> Option<&Arc<K>> {
        self.by_namespace.get(key.namespace.as_str())?.get(key.name.as_str())
    }

    /// In the order of their keys.
    pub fn all(&self) -> impl Iterator<Item = &Arc<K>> {
        self.by_namespace.values().flat_map(BTreeMap::values)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Arc<K>> {
        self.by_namespace.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Arc<K>> {
        self.by_name.get(name).into_iter().flat_map(BTreeMap::values)
    }

    pub fn insert(&mut self, key: &Key, object: Arc<K>) {
        let namespace = shared_key(&self.by_namespace, &key.namespace);
        let name = shared_key(&self.by_name, &key.name);
        self.by_name.entry(name.clone()).or_default().insert(namespace.clone(), object.clone());
        let replaced = self.by_namespace.entry(namespace).or_default().insert(name, object);
        self.count += usize::from(replaced.is_none());
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<K>> {
        let removed = remove(&mut self.by_namespace, &key.namespace, &key.name)?;
        remove(&mut self.by_name, &key.name, &key.namespace);
        self.count -= 1;
        Some(removed)
    }
}

fn shared_key<K>(map: &Nested<K>, text: &str) -> Arc<str> {
    map.get_key_value(text).map_or_else(|| text.into(), |(known, _)| known.clone())
}

fn remove<K>(map: &mut Nested<K>, outer: &str, inner: &str) -> Option<Arc<K>> {
    let objects = map.get_mut(outer)?;
    let removed = objects.remove(inner);
    if objects.is_empty() {
        map.remove(outer);
    }
    removed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_looking_up_follow_each_change() {
        let mut index = Index::default();
        for (namespace, name, value) in [("b", "x", 1), ("a", "y", 2), ("a", "x", 3), ("b", "x", 4), ("c", "z", 5)] {
            index.insert(&Key::new(namespace, name), Arc::new(value));
        }
        assert_eq!(index.remove(&Key::new("c", "z")).as_deref(), Some(&5));
        assert_eq!(index.remove(&Key::new("b", "y")), None);
        assert_eq!(Vec::from_iter(index.all().map(|it| **it)), [3, 2, 4]);
        assert_eq!(Vec::from_iter(index.named("x").map(|it| **it)), [3, 4]);
        assert_eq!(Vec::from_iter(index.in_namespace("a").map(|it| **it)), [3, 2]);
        assert_eq!((index.count(), index.by_name.len(), index.by_namespace.len()), (3, 2, 2));
    }
}
