-- `tests/support/early_collection.py` with take-downs and publication choices, in format 0001.
BEGIN TRANSACTION;
CREATE TABLE activities (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	manifest_id INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	time DOUBLE NOT NULL, 
	CONSTRAINT fk_activities_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE
);
INSERT INTO "activities" VALUES(1,1,'Create',1.79939694573498225205e+09);
INSERT INTO "activities" VALUES(2,2,'Create',1.7993969458329901695e+09);
INSERT INTO "activities" VALUES(3,3,'Create',1.79939694586501574514e+09);
INSERT INTO "activities" VALUES(4,4,'Create',1.79939694599299716947e+09);
INSERT INTO "activities" VALUES(5,6,'Create',1.79939694661801910403e+09);
INSERT INTO "activities" VALUES(6,7,'Create',1.79939694664400959018e+09);
INSERT INTO "activities" VALUES(7,9,'Create',1.79939694674298310281e+09);
INSERT INTO "activities" VALUES(8,1,'Update',1.79939694843800520899e+09);
INSERT INTO "activities" VALUES(9,2,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(10,3,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(11,4,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(12,6,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(13,7,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(14,9,'Update',1.79939694845100045202e+09);
INSERT INTO "activities" VALUES(15,1,'Update',1.79939695134199261665e+09);
INSERT INTO "activities" VALUES(16,6,'Update',1.79939695134601593011e+09);
INSERT INTO "activities" VALUES(17,4,'Delete',1.79939695135301637647e+09);
INSERT INTO "activities" VALUES(18,9,'Delete',1.79939695135800552371e+09);
INSERT INTO "activities" VALUES(19,2,'Delete',1799396952.59099);
INSERT INTO "activities" VALUES(20,7,'Delete',1.79939695260000228878e+09);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE bookmarks (
	job_id INTEGER NOT NULL, 
	location BIGINT NOT NULL, 
	position INTEGER NOT NULL, 
	CONSTRAINT pk_bookmarks PRIMARY KEY (job_id, location), 
	CONSTRAINT fk_bookmarks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE cached_images (
	picture_id INTEGER NOT NULL, 
	image_key BIGINT NOT NULL, 
	longest INTEGER NOT NULL, 
	shortest INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	bytes BIGINT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	CONSTRAINT pk_cached_images PRIMARY KEY (picture_id), 
	CONSTRAINT fk_cached_images_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE
);
CREATE TABLE canvases (
	id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	manifest_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	iiif_id VARCHAR, 
	label VARCHAR NOT NULL, 
	width INTEGER, 
	height INTEGER, 
	year INTEGER, 
	year_end INTEGER, 
	metadata JSON, 
	digest BIGINT NOT NULL, 
	gone BOOLEAN NOT NULL, 
	forgotten BOOLEAN NOT NULL, 
	credits JSON, 
	CONSTRAINT pk_canvases PRIMARY KEY (id), 
	CONSTRAINT fk_canvases_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE, 
	CONSTRAINT uq_canvases_uid UNIQUE (uid)
);
INSERT INTO "canvases" VALUES(1,'49fd0f7442dff7648c02',1,0,NULL,'Harbour',NULL,NULL,NULL,NULL,'[["title", "Harbour"], ["notes", "donor wants anonymity"]]',6793317210376303779,0,0,'{}');
INSERT INTO "canvases" VALUES(2,'5100bc875b63b09f2fdc',1,1,NULL,'',NULL,NULL,NULL,NULL,NULL,0,0,1,NULL);
INSERT INTO "canvases" VALUES(3,'cb4b8c41cf84cbd4ae7e',1,2,NULL,'page-3.bmp',NULL,NULL,NULL,NULL,NULL,-4215332012987494293,0,0,NULL);
INSERT INTO "canvases" VALUES(4,'2f0bd7a98106e27c31ae',2,0,NULL,'page-4.bmp',NULL,NULL,NULL,NULL,NULL,7358544866751697274,0,0,NULL);
INSERT INTO "canvases" VALUES(5,'6b1bf8bf1dd4a8eb49f2',3,0,NULL,'page-5.bmp',NULL,NULL,NULL,NULL,NULL,8268939667647373288,0,0,NULL);
INSERT INTO "canvases" VALUES(6,'98eb90c28f101c817943',4,0,NULL,'',NULL,NULL,NULL,NULL,NULL,0,0,1,NULL);
INSERT INTO "canvases" VALUES(7,'0e792a3c8532847ae881',6,0,'https://localhost:1/open/p1','Mill',NULL,NULL,NULL,NULL,'[["title", "Mill"], ["notes", "disputed"]]',-359948660937455777,0,0,'{}');
INSERT INTO "canvases" VALUES(8,'2fde4940cf4b507434c3',6,1,'https://localhost:1/open/p2','',NULL,NULL,NULL,NULL,NULL,-8836645502315245708,0,0,NULL);
INSERT INTO "canvases" VALUES(9,'70748bcc73c2029ae0c3',6,2,'https://localhost:1/open/p3','',NULL,NULL,NULL,NULL,NULL,4012838698643784854,0,0,NULL);
INSERT INTO "canvases" VALUES(10,'8450f401b9d84685e4cd',7,0,'https://localhost:1/held/p1','',NULL,NULL,NULL,NULL,NULL,6294374523612634905,0,0,NULL);
INSERT INTO "canvases" VALUES(11,'591e6df08f1048519413',9,0,'https://localhost:1/inner-book/p1','',NULL,NULL,NULL,NULL,NULL,0,0,1,NULL);
CREATE TABLE catalogue_rows (
	source VARCHAR NOT NULL, 
	"key" BIGINT NOT NULL, 
	line INTEGER NOT NULL, 
	fields JSON NOT NULL, 
	matched BOOLEAN NOT NULL, 
	CONSTRAINT pk_catalogue_rows PRIMARY KEY (source, "key")
);
INSERT INTO "catalogue_rows" VALUES('{ROOT}/scans',-7749689117713600704,2,'[["title", "Harbour"], ["notes", "donor wants anonymity"]]',1);
INSERT INTO "catalogue_rows" VALUES('{ROOT}/scans',-2258158757365190207,3,'[["title", "Mill"], ["notes", "disputed"]]',0);
INSERT INTO "catalogue_rows" VALUES('https://localhost:1/all',-2258158757365190207,3,'[["title", "Mill"], ["notes", "disputed"]]',1);
CREATE TABLE changes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	canvas_id INTEGER NOT NULL, 
	CONSTRAINT fk_changes_canvas_id FOREIGN KEY(canvas_id) REFERENCES canvases (id) ON DELETE CASCADE, 
	CONSTRAINT uq_changes_canvas_id UNIQUE (canvas_id)
);
INSERT INTO "changes" VALUES(1,1);
INSERT INTO "changes" VALUES(3,3);
INSERT INTO "changes" VALUES(5,5);
INSERT INTO "changes" VALUES(7,7);
INSERT INTO "changes" VALUES(9,9);
INSERT INTO "changes" VALUES(12,2);
INSERT INTO "changes" VALUES(13,8);
INSERT INTO "changes" VALUES(15,6);
INSERT INTO "changes" VALUES(17,11);
INSERT INTO "changes" VALUES(18,4);
INSERT INTO "changes" VALUES(19,10);
CREATE TABLE documents (
	manifest_id INTEGER NOT NULL, 
	digest BIGINT NOT NULL, 
	content BLOB NOT NULL, 
	etag VARCHAR, 
	modified VARCHAR, 
	CONSTRAINT pk_documents PRIMARY KEY (manifest_id), 
	CONSTRAINT fk_documents_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE
);
INSERT INTO "documents" VALUES(5,-674681568901368179,X'785E85CC310AC0200C40D1AB486641BABAF618A5836840214DA46629E2DD5B2F60D7CFE3772809BC81AC5A9B778E2406CAD2D46F2E108135A04FC5497621C2A84578D6A278B52F1F7D71908A0CC39A95C948E9CF1466BC619CE3055F2A3951','"933540501"',NULL);
INSERT INTO "documents" VALUES(6,-7255570177730927824,X'785EBD8FB10AC23010865FA564AE86EAA0767572F009A4C3D5C6F6A0B91CE42894927737992C0E7110CA6D1F77DFFFDFA2B05375A10611F6B5D6A37BC238382F75A51D1B5265A164669376EE40F8325E124331D647F8587E0834576BC7156802FF6DF8C8AC139C40D0514A644012A43EEDB7AE9B23CBE531F46677DAB796D791371BB10AA1895366EFD3C39A0FDBF63DFFDBF7B86DDF4BAE6F13DEC0FEBE1A','"3664261408"',NULL);
INSERT INTO "documents" VALUES(7,-1699757593600494264,X'785E858D3B0AC3301005AF62B68EA3A8559B2A454E1052AC23C55AD067418BC118DFDD521A9B1409AF1B1E330B9005D38117E162940AF985C1E722462BEF8285530732B36B9F3B267ABB228D91B8582A7C2C7F048AF5D171C53461F936ECB298852614CAA915192909A5B1FD876CE7CA7EF51847D7EBCB79887C6CDE62E5B0AECFCF367F234D76','"4042254728"',NULL);
CREATE TABLE duties (
	name VARCHAR NOT NULL, 
	worker_id INTEGER, 
	CONSTRAINT pk_duties PRIMARY KEY (name), 
	CONSTRAINT fk_duties_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE SET NULL
);
CREATE TABLE features (
	picture_id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_features PRIMARY KEY (picture_id, plugin_id, position), 
	CONSTRAINT fk_features_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_features_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE identity (
	uid VARCHAR NOT NULL, 
	CONSTRAINT pk_identity PRIMARY KEY (uid)
);
INSERT INTO "identity" VALUES('e0ad74474e1ea0d8');
CREATE TABLE jobs (
	id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	request JSON NOT NULL, 
	state VARCHAR NOT NULL, 
	detached BOOLEAN NOT NULL, 
	worker_id INTEGER, 
	starts INTEGER NOT NULL, 
	reading BOOLEAN NOT NULL, 
	pending BIGINT NOT NULL, 
	fetched BIGINT NOT NULL, 
	done BIGINT NOT NULL, 
	unchanged BIGINT NOT NULL, 
	skipped BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	recipe_ids JSON, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE SET NULL, 
	CONSTRAINT uq_jobs_uid UNIQUE (uid)
);
CREATE TABLE labels (
	id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	slug VARCHAR NOT NULL, 
	names JSON, 
	uri VARCHAR, 
	threshold DOUBLE NOT NULL, 
	CONSTRAINT pk_labels PRIMARY KEY (id), 
	CONSTRAINT fk_labels_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE, 
	CONSTRAINT uq_labels_plugin_id_slug UNIQUE (plugin_id, slug)
);
INSERT INTO "labels" VALUES(1,1,'red','{"en": "red", "nl": "rood"}','http://www.wikidata.org/entity/Q3142',0.0);
INSERT INTO "labels" VALUES(2,1,'green',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(3,1,'blue',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(4,1,'other',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(5,1,'unsure',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(6,1,'yellow',NULL,NULL,0.95);
CREATE TABLE links (
	picture_id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	target VARCHAR NOT NULL, 
	relation VARCHAR NOT NULL, 
	score DOUBLE NOT NULL, 
	CONSTRAINT pk_links PRIMARY KEY (picture_id, plugin_id, position), 
	CONSTRAINT fk_links_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_links_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE manifests (
	id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	location VARCHAR NOT NULL, 
	signature VARCHAR, 
	iiif_id VARCHAR, 
	version INTEGER NOT NULL, 
	label VARCHAR NOT NULL, 
	metadata JSON, 
	rights VARCHAR, 
	attribution VARCHAR, 
	provider VARCHAR, 
	homepage VARCHAR, 
	identifier VARCHAR, 
	restricted BOOLEAN NOT NULL, 
	published BOOLEAN, 
	gone BOOLEAN NOT NULL, 
	forgotten BOOLEAN NOT NULL, 
	CONSTRAINT pk_manifests PRIMARY KEY (id), 
	CONSTRAINT uq_manifests_location UNIQUE (location), 
	CONSTRAINT uq_manifests_uid UNIQUE (uid)
);
INSERT INTO "manifests" VALUES(1,'5ebd79a4924c5706399a','folder','{ROOT}/scans','2519666dd3a7e14f1bb5',NULL,3,'scans',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,0);
INSERT INTO "manifests" VALUES(2,'c6f776c7ab7e25582381','folder','{ROOT}/scans/closed','e42f44dbc1bfc114ff1a',NULL,3,'closed',NULL,NULL,NULL,NULL,NULL,NULL,1,0,0,0);
INSERT INTO "manifests" VALUES(3,'093b1ea0ba33fda1aee6','folder','{ROOT}/scans/closed/box','1189f5855c65e093895a',NULL,3,'box',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,0);
INSERT INTO "manifests" VALUES(4,'ae89a38778cb3a302fad','folder','{ROOT}/scans/recalled','9734ffc368dc6ba761cf',NULL,3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,1);
INSERT INTO "manifests" VALUES(5,'259d2b3e0929fcb884ca','collection','https://localhost:1/all',NULL,'https://localhost:1/all',3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,0);
INSERT INTO "manifests" VALUES(6,'7a7ec01af44f8eeb9dac','url','https://localhost:1/open',NULL,'https://localhost:1/open',3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,0);
INSERT INTO "manifests" VALUES(7,'20101e48559f23826d88','url','https://localhost:1/held',NULL,'https://localhost:1/held',3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,0,0,0);
INSERT INTO "manifests" VALUES(8,'eafc0b9d8e92d24269e0','collection','https://localhost:1/inner',NULL,'https://localhost:1/inner',3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,1);
INSERT INTO "manifests" VALUES(9,'26a0a4c0d46c07dabbc1','url','https://localhost:1/inner-book',NULL,'https://localhost:1/inner-book',3,'',NULL,NULL,NULL,NULL,NULL,NULL,1,1,0,1);
CREATE TABLE origins (
	source VARCHAR NOT NULL, 
	manifest_id INTEGER NOT NULL, 
	root VARCHAR NOT NULL, 
	job_id INTEGER NOT NULL, 
	CONSTRAINT pk_origins PRIMARY KEY (source, manifest_id), 
	CONSTRAINT fk_origins_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "origins" VALUES('{ROOT}/scans',1,'{ROOT}/scans',1);
INSERT INTO "origins" VALUES('{ROOT}/scans',2,'{ROOT}/scans',1);
INSERT INTO "origins" VALUES('{ROOT}/scans',3,'{ROOT}/scans',1);
INSERT INTO "origins" VALUES('{ROOT}/scans',4,'{ROOT}/scans',1);
INSERT INTO "origins" VALUES('https://localhost:1/all',5,'https://localhost:1/all',1);
INSERT INTO "origins" VALUES('https://localhost:1/all',6,'https://localhost:1/all',1);
INSERT INTO "origins" VALUES('https://localhost:1/all',7,'https://localhost:1/all',1);
INSERT INTO "origins" VALUES('https://localhost:1/all',8,'https://localhost:1/all',1);
INSERT INTO "origins" VALUES('https://localhost:1/all',9,'https://localhost:1/all',1);
INSERT INTO "origins" VALUES('https://localhost:1/inner',9,'https://localhost:1/all',1);
CREATE TABLE pictures (
	id INTEGER NOT NULL, 
	uid VARCHAR NOT NULL, 
	canvas_id INTEGER NOT NULL, 
	slot INTEGER NOT NULL, 
	placement JSON, 
	parent_id INTEGER, 
	finder_id INTEGER, 
	crop JSON, 
	score DOUBLE, 
	image JSON, 
	image_key BIGINT, 
	digest BIGINT, 
	digest_key BIGINT, 
	width INTEGER, 
	height INTEGER, 
	gone BOOLEAN NOT NULL, 
	forgotten BOOLEAN NOT NULL, 
	enriched_at BIGINT, 
	CONSTRAINT pk_pictures PRIMARY KEY (id), 
	CONSTRAINT fk_pictures_canvas_id FOREIGN KEY(canvas_id) REFERENCES canvases (id) ON DELETE CASCADE, 
	CONSTRAINT uq_pictures_uid UNIQUE (uid)
);
INSERT INTO "pictures" VALUES(1,'b723c76af1172ee91a8d',1,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/page-1.bmp", "stamp": "27702-86400000000000"}',7642939108884634891,5703884898257470757,7642939108884634891,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(2,'0d6cff79600d51a7d21e',2,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/page-2.bmp", "stamp": "27702-172800000000000"}',1120341109608076456,NULL,NULL,96,96,0,1,NULL);
INSERT INTO "pictures" VALUES(3,'6c8859a96ea20779fdf2',3,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/page-3.bmp", "stamp": "27702-259200000000000"}',8386648982846100002,-5984979871915916593,8386648982846100002,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(4,'9e3ad0b4f6c7b4e9df4b',4,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/closed/page-4.bmp", "stamp": "27702-345600000000000"}',-1919708629838490694,2044469211302967707,-1919708629838490694,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(5,'8e0d5984d68a23f9d5d0',5,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/closed/box/page-5.bmp", "stamp": "27702-432000000000000"}',-2632914696177570650,-4326634893041915183,-2632914696177570650,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(6,'ff32bbba066ba714573a',6,0,NULL,NULL,NULL,NULL,NULL,'{"path": "{ROOT}/scans/recalled/page-6.bmp", "stamp": "27702-518400000000000"}',2661538596916672459,NULL,NULL,96,96,0,1,NULL);
INSERT INTO "pictures" VALUES(7,'0d871586ed8fc25ee8c3',7,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://localhost:1/page-7.bmp"}',4528826968919738823,-3735928586493437506,4528826968919738823,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(8,'9a93df844d98f8c28e21',8,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://localhost:1/page-8.bmp"}',-1257480085004581535,NULL,NULL,96,96,0,1,NULL);
INSERT INTO "pictures" VALUES(9,'2db7313d9dee8726b162',9,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://localhost:1/page-9.bmp"}',6573071437835181907,3400362853149811789,6573071437835181907,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(10,'c5c60ba318b29cea7588',10,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://localhost:1/page-10.bmp"}',-8724202974606632169,-7571858965289047041,-8724202974606632169,96,96,0,0,1799396948);
INSERT INTO "pictures" VALUES(11,'c643b85283f7eaf513e5',11,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://localhost:1/page-11.bmp"}',-5616717971678041381,NULL,NULL,96,96,0,1,NULL);
CREATE TABLE plugins (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	threshold DOUBLE NOT NULL, 
	publish VARCHAR NOT NULL, 
	space_id INTEGER, 
	CONSTRAINT pk_plugins PRIMARY KEY (id), 
	CONSTRAINT uq_plugins_name UNIQUE (name)
);
INSERT INTO "plugins" VALUES(1,'colour',0.5,'tags',1);
CREATE TABLE problems (
	id INTEGER NOT NULL, 
	job_id INTEGER NOT NULL, 
	source VARCHAR, 
	canvas VARCHAR, 
	outcome VARCHAR NOT NULL, 
	cause VARCHAR NOT NULL, 
	canvas_id INTEGER, 
	host VARCHAR, 
	CONSTRAINT pk_problems PRIMARY KEY (id), 
	CONSTRAINT fk_problems_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE recipes (
	id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	fingerprint VARCHAR NOT NULL, 
	version VARCHAR NOT NULL, 
	model VARCHAR, 
	revision VARCHAR, 
	weights_digest VARCHAR, 
	settings JSON NOT NULL, 
	inputs JSON NOT NULL, 
	CONSTRAINT pk_recipes PRIMARY KEY (id), 
	CONSTRAINT fk_recipes_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE, 
	CONSTRAINT uq_recipes_fingerprint UNIQUE (fingerprint)
);
INSERT INTO "recipes" VALUES(1,1,'15a3008123bb8113dac7a68ffa39e2142325492870b00d0b388799b49d482102','1',NULL,NULL,NULL,'{"threshold": null, "publish": "tags", "batch_size": null, "score": 0.9, "delay": 0.0}','{"upstream": [], "pixels": {"longest_side": 64, "shortest_side": null, "shape": null}, "reads_image": true, "reads_metadata": false, "on_images": true, "on_regions": true}');
CREATE TABLE results (
	picture_id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	recipe_id INTEGER NOT NULL, 
	fingerprint BIGINT NOT NULL, 
	skipped VARCHAR, 
	created_at BIGINT NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (picture_id, plugin_id), 
	CONSTRAINT fk_results_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_results_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE, 
	CONSTRAINT fk_results_recipe_id FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "results" VALUES(1,1,1,-2428190131313497850,NULL,1799396948);
INSERT INTO "results" VALUES(3,1,1,7627684999286484547,NULL,1799396948);
INSERT INTO "results" VALUES(4,1,1,857353280991152952,NULL,1799396948);
INSERT INTO "results" VALUES(5,1,1,1142056335456078461,NULL,1799396948);
INSERT INTO "results" VALUES(7,1,1,5553713014449355242,NULL,1799396948);
INSERT INTO "results" VALUES(9,1,1,6291722825099632075,NULL,1799396948);
INSERT INTO "results" VALUES(10,1,1,-5078177939858474326,NULL,1799396948);
CREATE TABLE search_indexes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name VARCHAR NOT NULL, 
	space_id INTEGER, 
	layout BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	live BOOLEAN NOT NULL
);
CREATE TABLE sources (
	source VARCHAR NOT NULL, 
	plugins JSON NOT NULL, 
	typed BOOLEAN NOT NULL, 
	published BOOLEAN, 
	CONSTRAINT pk_sources PRIMARY KEY (source)
);
INSERT INTO "sources" VALUES('{ROOT}/scans','["colour"]',1,1);
INSERT INTO "sources" VALUES('https://localhost:1/all','["colour"]',1,1);
INSERT INTO "sources" VALUES('{ROOT}/scans/closed','[]',0,0);
INSERT INTO "sources" VALUES('https://localhost:1/held','[]',0,0);
CREATE TABLE tags (
	picture_id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	label_id INTEGER NOT NULL, 
	score DOUBLE NOT NULL, 
	box JSON, 
	CONSTRAINT pk_tags PRIMARY KEY (picture_id, plugin_id, position), 
	CONSTRAINT fk_tags_label_id FOREIGN KEY(label_id) REFERENCES labels (id) ON DELETE CASCADE, 
	CONSTRAINT fk_tags_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_tags_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
INSERT INTO "tags" VALUES(1,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(1,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(3,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(3,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(4,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(4,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(5,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(5,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(7,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(7,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(9,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(9,1,2,5,0.1,NULL);
INSERT INTO "tags" VALUES(10,1,1,4,0.9,NULL);
INSERT INTO "tags" VALUES(10,1,2,5,0.1,NULL);
CREATE TABLE tasks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	canvas_id INTEGER NOT NULL, 
	stage VARCHAR NOT NULL, 
	lane VARCHAR NOT NULL, 
	worker_id INTEGER, 
	strikes INTEGER NOT NULL, 
	progress JSON, 
	CONSTRAINT fk_tasks_canvas_id FOREIGN KEY(canvas_id) REFERENCES canvases (id) ON DELETE CASCADE, 
	CONSTRAINT fk_tasks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_tasks_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE SET NULL
);
CREATE TABLE texts (
	picture_id INTEGER NOT NULL, 
	plugin_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	value VARCHAR NOT NULL, 
	language VARCHAR, 
	score DOUBLE NOT NULL, 
	box JSON, 
	CONSTRAINT pk_texts PRIMARY KEY (picture_id, plugin_id, position), 
	CONSTRAINT fk_texts_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_texts_plugin_id FOREIGN KEY(plugin_id) REFERENCES plugins (id) ON DELETE CASCADE
)
 WITHOUT ROWID

;
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	digest VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	expires_at DOUBLE, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
CREATE TABLE vectors (
	picture_id INTEGER NOT NULL, 
	recipe_id INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_vectors PRIMARY KEY (picture_id, recipe_id), 
	CONSTRAINT fk_vectors_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_vectors_recipe_id FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE
);
INSERT INTO "vectors" VALUES(1,1,X'385838583858');
INSERT INTO "vectors" VALUES(3,1,X'EA57EA57EA57');
INSERT INTO "vectors" VALUES(4,1,X'195819581958');
INSERT INTO "vectors" VALUES(5,1,X'415841584158');
INSERT INTO "vectors" VALUES(7,1,X'0B580B580B58');
INSERT INTO "vectors" VALUES(9,1,X'5A585A585A58');
INSERT INTO "vectors" VALUES(10,1,X'005800580058');
CREATE TABLE workers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	seen_at DOUBLE NOT NULL, 
	queues JSON, 
	recipes JSON
);
CREATE INDEX ix_manifests_signature ON manifests (signature);
CREATE INDEX ix_activities_manifest_id_id ON activities (manifest_id, id);
CREATE INDEX ix_canvases_manifest_id_position ON canvases (manifest_id, position);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_origins_manifest_id ON origins (manifest_id);
CREATE INDEX ix_origins_root ON origins (root);
CREATE INDEX ix_pictures_canvas_id ON pictures (canvas_id);
CREATE INDEX ix_problems_job_id ON problems (job_id);
CREATE INDEX ix_tasks_canvas_id ON tasks (canvas_id);
CREATE INDEX ix_tasks_job_id_stage_lane_id ON tasks (job_id, stage, lane, id);
CREATE INDEX ix_tasks_worker_id ON tasks (worker_id);
CREATE INDEX ix_cached_images_used_at ON cached_images (used_at);
CREATE INDEX ix_tags_label_id_score ON tags (label_id, score);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('workers',3);
INSERT INTO "sqlite_sequence" VALUES('activities',20);
INSERT INTO "sqlite_sequence" VALUES('tasks',11);
INSERT INTO "sqlite_sequence" VALUES('changes',19);
COMMIT;
