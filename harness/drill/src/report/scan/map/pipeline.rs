//! Paths that share a resource, joined into pipelines in which each resource and each hop appears once.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::route::{self, Hop, Mark, Stop};
use crate::scan::Scan;

/// A connected set of paths. A path is known by its index in the scan, and lists of them have the worst first.
#[derive(Default)]
pub(super) struct Pipeline<'a> {
    pub paths: Vec<usize>,
    /// By their keys, each with the paths through it.
    pub stops: IndexMap<String, (Stop<'a>, Vec<usize>)>,
    pub links: Vec<Link>,
}

/// A hop between two of a pipeline's stops, with all the paths that take it.
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    pub is_for_failures: bool,
    /// With the path that it was found on.
    pub mark: Option<(Mark, usize)>,
    pub paths: Vec<usize>,
}

/// Every pipeline, in the order of their worst paths.
pub(super) fn pipelines(scan: &Scan) -> Vec<Pipeline<'_>> {
    let route = |path: usize| (path, route::hops(&scan.paths[path], scan.standing(path)));
    let routes: Vec<_> = scan.ranked().into_iter().map(route).collect();

    // A union-find over the routes: each points at an earlier one of its pipeline, or at itself.
    let mut earlier: Vec<_> = (0..routes.len()).collect();
    let mut first_through = HashMap::new();
    for (number, (path, hops)) in routes.iter().enumerate() {
        // A path that is only counted is drawn with those of its own environment, not with production.
        let judged = &scan.paths[*path];
        let environment = (!judged.deployment.decides).then_some(judged.environment);
        for stop in hops.iter().flat_map(|it| [&it.from, &it.to]) {
            let other = *first_through.entry((environment, &stop.key)).or_insert(number);
            let [own, other] = [number, other].map(|it| earliest(&earlier, it));
            earlier[own.max(other)] = own.min(other);
        }
    }

    let mut pipelines = IndexMap::<_, Pipeline>::new();
    for (number, (path, hops)) in routes.into_iter().enumerate() {
        let pipeline = pipelines.entry(earliest(&earlier, number)).or_default();
        pipeline.paths.push(path);
        hops.into_iter().for_each(|hop| pipeline.add_hop(hop, path));
    }
    pipelines.into_values().collect()
}

fn earliest(earlier: &[usize], mut route: usize) -> usize {
    while earlier[route] != route {
        route = earlier[route];
    }
    route
}

fn add_once(paths: &mut Vec<usize>, path: usize) {
    if paths.last() != Some(&path) {
        paths.push(path);
    }
}

impl<'a> Pipeline<'a> {
    fn add_stop(&mut self, stop: Stop<'a>, path: usize) -> usize {
        let entry = self.stops.entry(stop.key.clone());
        let index = entry.index();
        add_once(&mut entry.or_insert((stop, Vec::new())).1, path);
        index
    }

    /// Two hops between the same stops are drawn apart only if their marks differ.
    fn add_hop(&mut self, hop: Hop<'a>, path: usize) {
        let Hop { from, to, is_for_failures, mark } = hop;
        let [from, to] = [from, to].map(|stop| self.add_stop(stop, path));
        let is_same = |link: &&mut Link| {
            (link.from, link.to, link.is_for_failures) == (from, to, is_for_failures)
                && link.mark.as_ref().zip(mark.as_ref()).is_none_or(|((own, _), new)| own == new)
        };
        let same = self.links.iter_mut().find(is_same);
        let mark = mark.map(|it| (it, path));
        match same {
            Some(link) => {
                link.mark = link.mark.take().or(mark);
                add_once(&mut link.paths, path);
            }
            None => self.links.push(Link { from, to, is_for_failures, mark, paths: vec![path] }),
        }
    }
}
