-- A store as release 0.1.0 wrote it. Every later release must open it whole.
BEGIN TRANSACTION;
CREATE TABLE activities (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	manifest_id INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	time DOUBLE NOT NULL, 
	CONSTRAINT fk_activities_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE
);
INSERT INTO "activities" VALUES(1,1,'Create',1.79889418259299540517e+09);
INSERT INTO "activities" VALUES(2,1,'Update',1.79889418260200762743e+09);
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
INSERT INTO "canvases" VALUES(1,'4c01b8815fb53cba8715',1,0,'https://library.test/open/0','0',100,100,1800,1809,'[["Place", "Den Haag"]]',5635580884925066670,0,0,NULL);
INSERT INTO "canvases" VALUES(2,'3aba866a3e0008cc3c45',1,1,'https://library.test/open/1','1',100,100,1801,1810,'[["Place", "Z\u00fcrich"]]',-5745096690970866420,0,0,NULL);
INSERT INTO "canvases" VALUES(3,'7d077df559104cf28afe',1,2,'https://library.test/open/2','2',100,100,1802,1811,'[["Place", "Z\u00fcrich"]]',6625365054002936115,0,0,NULL);
INSERT INTO "canvases" VALUES(4,'ccb426094c395e6e0895',2,0,'https://library.test/closed/3','3',100,100,1803,1812,'[["Place", "Den Haag"]]',-2026182684622679356,0,0,NULL);
CREATE TABLE catalogue_rows (
	source VARCHAR NOT NULL, 
	"key" BIGINT NOT NULL, 
	line INTEGER NOT NULL, 
	fields JSON NOT NULL, 
	matched BOOLEAN NOT NULL, 
	CONSTRAINT pk_catalogue_rows PRIMARY KEY (source, "key")
);
CREATE TABLE changes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	canvas_id INTEGER NOT NULL, 
	CONSTRAINT fk_changes_canvas_id FOREIGN KEY(canvas_id) REFERENCES canvases (id) ON DELETE CASCADE, 
	CONSTRAINT uq_changes_canvas_id UNIQUE (canvas_id)
);
INSERT INTO "changes" VALUES(1,1);
INSERT INTO "changes" VALUES(2,2);
INSERT INTO "changes" VALUES(3,3);
INSERT INTO "changes" VALUES(4,4);
CREATE TABLE documents (
	manifest_id INTEGER NOT NULL, 
	digest BIGINT NOT NULL, 
	content BLOB NOT NULL, 
	etag VARCHAR, 
	modified VARCHAR, 
	CONSTRAINT pk_documents PRIMARY KEY (manifest_id), 
	CONSTRAINT fk_documents_manifest_id FOREIGN KEY(manifest_id) REFERENCES manifests (id) ON DELETE CASCADE
);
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
INSERT INTO "identity" VALUES('a7d5969819e95c0d');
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
INSERT INTO "jobs" VALUES(1,'b7b1ed83b05b','{"sources": ["https://library.test/open"], "plugins": ["embedding"], "public": false, "sample": null, "typed": false, "sync": false, "check_images": false, "retry_of": null}','done',1,NULL,0,1,0,0,0,0,0,0,1.79889418261092948921e+09,NULL,1.7988941826122808456e+09,NULL);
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
INSERT INTO "labels" VALUES(1,1,'even',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(2,1,'rare',NULL,NULL,0.0);
INSERT INTO "labels" VALUES(3,1,'unsure',NULL,NULL,0.0);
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
INSERT INTO "manifests" VALUES(1,'b0dd0fab3ff8f8a84575','url','https://library.test/open',NULL,'https://library.test/open',3,'open',NULL,'https://rights.test/open',NULL,NULL,NULL,NULL,1,1,0,0);
INSERT INTO "manifests" VALUES(2,'bd3300347c1486e8a44e','url','https://library.test/closed',NULL,'https://library.test/closed',3,'closed',NULL,'https://rights.test/closed',NULL,NULL,NULL,NULL,1,NULL,0,0);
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
INSERT INTO "origins" VALUES('https://library.test/closed',2,'https://library.test/closed',0);
INSERT INTO "origins" VALUES('https://library.test/open',1,'https://library.test/open',0);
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
INSERT INTO "pictures" VALUES(1,'d2952a602175392c8e6e',1,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://library.test/open/0.jpg"}',-3985429945840773128,NULL,NULL,NULL,NULL,0,0,1798894182);
INSERT INTO "pictures" VALUES(2,'edb9dea0b232b9ef6bbb',2,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://library.test/open/1.jpg"}',996587123495767641,NULL,NULL,NULL,NULL,0,0,1798894182);
INSERT INTO "pictures" VALUES(3,'6de7d9bd8e0837ee3495',3,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://library.test/open/2.jpg"}',7443021812867690804,NULL,NULL,NULL,NULL,0,0,1798894182);
INSERT INTO "pictures" VALUES(4,'c4e4d234d6819597c7f6',4,0,NULL,NULL,NULL,NULL,NULL,'{"url": "https://library.test/closed/3.jpg"}',4646961109836146496,NULL,NULL,NULL,NULL,0,0,1798894182);
CREATE TABLE plugins (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	threshold DOUBLE NOT NULL, 
	publish VARCHAR NOT NULL, 
	space_id INTEGER, 
	CONSTRAINT pk_plugins PRIMARY KEY (id), 
	CONSTRAINT uq_plugins_name UNIQUE (name)
);
INSERT INTO "plugins" VALUES(1,'embedding',0.5,'tags',1);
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
INSERT INTO "recipes" VALUES(1,1,'24ac81b59ac270211d2b896ba12d321bf509d73e5869f67bfff5f61e8563cd40','given',NULL,NULL,NULL,'{"threshold": null, "publish": "tags", "batch_size": null}','{"upstream": [], "pixels": null, "reads_image": false, "reads_metadata": false, "on_images": true, "on_regions": true}');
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
INSERT INTO "results" VALUES(1,1,1,0,NULL,1798894182);
INSERT INTO "results" VALUES(2,1,1,0,NULL,1798894182);
INSERT INTO "results" VALUES(3,1,1,0,NULL,1798894182);
INSERT INTO "results" VALUES(4,1,1,0,NULL,1798894182);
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
INSERT INTO "tags" VALUES(1,1,1,3,0.1,NULL);
INSERT INTO "tags" VALUES(1,1,2,1,0.9,NULL);
INSERT INTO "tags" VALUES(1,1,3,2,0.6,NULL);
INSERT INTO "tags" VALUES(2,1,1,3,0.1,NULL);
INSERT INTO "tags" VALUES(3,1,1,3,0.1,NULL);
INSERT INTO "tags" VALUES(3,1,2,1,0.9,NULL);
INSERT INTO "tags" VALUES(4,1,1,3,0.1,NULL);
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
INSERT INTO "texts" VALUES(1,1,4,'A mill',NULL,1.0,NULL);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	digest VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	expires_at DOUBLE, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,'61fc8c520c8003737f59b4e7761ff17db02c686c5b7be388cf4c2c571ec5b930','api',NULL);
CREATE TABLE vectors (
	picture_id INTEGER NOT NULL, 
	recipe_id INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_vectors PRIMARY KEY (picture_id, recipe_id), 
	CONSTRAINT fk_vectors_picture_id FOREIGN KEY(picture_id) REFERENCES pictures (id) ON DELETE CASCADE, 
	CONSTRAINT fk_vectors_recipe_id FOREIGN KEY(recipe_id) REFERENCES recipes (id) ON DELETE CASCADE
);
INSERT INTO "vectors" VALUES(1,1,X'663C662E662E662E');
INSERT INTO "vectors" VALUES(2,1,X'662E663C662E662E');
INSERT INTO "vectors" VALUES(3,1,X'662E662E663C662E');
INSERT INTO "vectors" VALUES(4,1,X'662E662E662E663C');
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
INSERT INTO "sqlite_sequence" VALUES('activities',2);
INSERT INTO "sqlite_sequence" VALUES('changes',4);
COMMIT;
