"""Counts the words of each second. Run by test_beam.py, in the environment that holds Beam."""

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

# Named outright, because the default runner may try to download Prism.
options = PipelineOptions(runner="BundleBasedDirectRunner", streaming=True)

with beam.Pipeline(options=options) as pipeline:
    (
        pipeline
        | beam.io.ReadFromPubSub(subscription="projects/wordcount/subscriptions/lines")
        | beam.FlatMap(lambda line: line.decode().split())
        # This runner's watermark is the time of its last pull, so a backlog counts as late.
        | beam.WindowInto(beam.window.FixedWindows(1), allowed_lateness=3600)
        | beam.combiners.Count.PerElement()
        | beam.MapTuple(lambda word, count: f"{word} {count}".encode())
        | beam.io.WriteToPubSub("projects/wordcount/topics/counts")
    )
