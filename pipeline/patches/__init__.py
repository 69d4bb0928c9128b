"""Where pixels come from: folders, zips and manifests; decoding, sizing and views."""
