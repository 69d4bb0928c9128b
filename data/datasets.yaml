# What `fetch` can download. Sizes and checksums are from other projects' download scripts.
nct-crc-he-100k:
  url: https://zenodo.org/records/1214456/files/NCT-CRC-HE-100K.zip
  bytes: 11690284003
  md5: 6fd702d11df6292bc054397ae038a464
  about: 100,000 colorectal patches of 224 px at 0.5 microns a pixel, already Macenko-normalised
  licence: CC BY 4.0
  citation: &nct Kather, Halama and Marx 2018, Zenodo record 1214456
nct-crc-he-100k-nonorm:
  url: https://zenodo.org/records/1214456/files/NCT-CRC-HE-100K-NONORM.zip
  bytes: 11726652899
  md5: 035777cf327776a71a05c95da6d6325f
  about: 100,000 colorectal patches of 224 px at 0.5 microns a pixel, in their own colours
  licence: CC BY 4.0
  citation: *nct
crc-val-he-7k:
  url: https://zenodo.org/records/1214456/files/CRC-VAL-HE-7K.zip
  bytes: 800276929
  md5: 2fd1651b4f94ebd818ebf90ad2b6ce06
  about: about 7,000 patches of 224 px at 0.5 microns a pixel, in NCT's nine classes
  licence: CC BY 4.0
  citation: *nct
kather-2016:
  url: https://zenodo.org/records/53169/files/Kather_texture_2016_image_tiles_5000.zip
  bytes: 258098431
  md5: 0ddbebfc56344752028fda72602aaade
  about: 5,000 colorectal patches of 150 px at 0.495 microns a pixel, in eight classes
  licence: CC BY 4.0
  citation: Kather et al. 2016, Zenodo record 53169
